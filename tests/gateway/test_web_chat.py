"""AG-UI and the AI SDK's stream, without their clients. `make test-web-chat` uses the real ones."""

import json

import pytest

from handloom import Human
from handloom.testing import Call
from tests.gateway.chatting import PIXEL
from tests.gateway.teams import cashier, echo


def frames(response):
    assert response.status_code == 200, response.text
    lines = [line[6:] for line in response.text.splitlines() if line.startswith("data: {")]
    return list(map(json.loads, lines))


def text_of(response):
    return "".join(frame.get("delta", "") for frame in frames(response))


def agent_run(content="Hello.", **more):
    messages = [{"id": "m", "role": "user", "content": content}]
    return {"threadId": "t", "runId": "r", "messages": messages, **more}


def ui_message(id, text):
    return {"id": id, "role": "user", "parts": [{"type": "text", "text": text}]}


async def test_a_message_that_is_sent_again_counts_once(http, serve, client):
    await serve(echo)
    for _ in range(2):
        assert text_of(await http.post("/ag-ui/echo", json=agent_run())) == "Hello."
    assert [each.role for each in (await client.user_view("t")).items] == ["user", "assistant"]


async def test_an_interrupt_cannot_answer_for_staff(http, serve, client):
    await serve(Human("manager"))
    assert "waiting for staff" in text_of(await http.post("/ag-ui/manager", json=agent_run()))
    [request] = await client.requests("t")
    resume = [{"interruptId": request.id, "status": "resolved", "payload": "Yes."}]
    assert (await http.post("/ag-ui/manager", json=agent_run(resume=resume))).status_code == 404
    assert await client.requests("t") == [request]


@pytest.mark.parametrize("background", [False, True])
async def test_a_message_rejects_only_a_confirmation_that_blocks(http, serve, provider, background):
    def script(request):
        return Call("refund", {"amount": 5}) if request.last.text == "Refund." else "Noted."

    provider.script = script
    await serve(cashier(paid := [], approver="user", background=background))
    chat = {"id": "t", "messages": [ui_message("a", "Refund.")]}
    *_, asked, finish = frames(await http.post("/ai-sdk/cashier", json=chat))
    part = {"type": "dynamic-tool", "state": "approval-requested"}
    parts = [part | {"approval": {"id": asked["approvalId"]}}]
    reply = {"id": "b", "role": "assistant", "parts": parts, "metadata": finish["messageMetadata"]}
    chat["messages"] += [reply, ui_message("c", "Wait.")]
    assert text_of(await http.post("/ai-sdk/cashier", json=chat)) == "Noted."
    assert (len((await http.get("/threads/t")).json()["requests"]), paid) == (background, [])


async def test_takes_an_inline_image_and_fetches_none(http, serve, client, gateway):
    await serve(echo)
    image = {"type": "image", "source": {"type": "url", "value": f"{gateway}/console/icon.svg"}}
    refused = await http.post("/ag-ui/echo", json=agent_run([image]))
    assert (refused.status_code, "No address is fetched" in refused.text) == (400, True)
    image["source"] = {"type": "data", "value": PIXEL, "mimeType": "image/png"}
    frames(await http.post("/ag-ui/echo", json=agent_run([image])))
    assert (await client.user_view("t")).items[0].media[0].base64 == PIXEL


@pytest.mark.parametrize("content", [" ", None, 5, [{"text": "No type."}]])
async def test_refuses_a_message_that_it_cannot_read(http, serve, content):
    await serve(echo)
    assert (await http.post("/ag-ui/echo", json=agent_run(content))).status_code == 400
