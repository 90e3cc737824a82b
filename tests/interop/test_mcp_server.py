"""`/mcp`, through the official client."""

import asyncio
import itertools
from base64 import b64decode
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from handloom.testing import Call
from tests.gateway.hosting import READ_TOKEN, TOKEN, hosted, token_for
from tests.interop.teams import booking, cashier, echo, slow_writer

pytestmark = pytest.mark.slow


@asynccontextmanager
async def connected(*urls, token=TOKEN, **options):
    """Its requests go to each of the replicas in turn."""
    ports = itertools.cycle(httpx2.URL(url).port for url in urls)

    async def balance(request):
        request.url = request.url.copy_with(port=next(ports))

    headers, hooks = {"Authorization": f"Bearer {token}"}, {"request": [balance]}
    async with httpx2.AsyncClient(headers=headers, event_hooks=hooks, timeout=30) as http:
        transport = streamable_http_client(f"{urls[0]}/mcp", http_client=http)
        async with Client(transport, **options) as mcp:
            yield mcp


def answering(*answers):
    """A user who gives these answers. `user.asked` has what they were asked."""
    answers = iter(answers)

    async def user(context, params):
        user.asked.append(params.message)
        if (answer := next(answers)) in ("decline", "cancel"):
            return types.ElicitResult(action=answer)
        return types.ElicitResult(action="accept", content={"answer": answer})

    user.asked = []
    return user


async def test_a_question_is_an_elicitation_that_another_replica_finishes(client, serve):
    await serve(booking)
    user = answering("Four.", "cancel")
    async with (
        hosted(client) as one,
        hosted(client) as other,
        connected(one, other, elicitation_callback=user) as mcp,
    ):
        tool = (await mcp.list_tools()).tools[0]
        assert (tool.name, tool.description) == ("booking", "Books a table.")
        result = await mcp.call_tool("booking", {"task": "Book a table."})
        assert (user.asked, result.content[0].text) == (["For how many?"], "Booked: Four.")

        dismissed = (await mcp.call_tool("booking", {"task": "Another."})).structured_content
        assert dismissed["status"] == "waiting_for_user"
        ended = await mcp.call_tool("handloom_cancel", {"task_id": dismissed["task_id"]})
        assert (ended.is_error, ended.structured_content["status"]) == (False, "cancelled")
    assert (await client.result(dismissed["thread_id"])).status == "cancelled"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_client_with_no_forms_is_asked_in_text(client, serve, mode):
    await serve(booking)
    async with (
        hosted(client) as one,
        hosted(client) as other,
        connected(one, other, mode=mode) as mcp,
    ):
        asking = await mcp.call_tool("booking", {"task": "Book a table."})
        told = asking.structured_content
        ids = {"task_id": told["task_id"], "request_id": told["requests"][0]["id"]}
        assert asking.content[0].text == "For how many?"
        assert all(each in asking.content[1].text for each in ids.values())
        done = await mcp.call_tool("handloom_answer", ids | {"answer": "Two."})
        assert done.structured_content["output"] == "Booked: Two."
        assert (await mcp.call_tool("handloom_answer", ids | {"answer": "Three."})).is_error


async def test_cancelling_the_call_cancels_the_run_and_a_stopping_gateway_does_not(client, serve):
    writer, may_finish = slow_writer()
    await serve(writer)

    async def begin(mcp, thread_id):
        heard = asyncio.Event()

        async def progress(*_):
            heard.set()

        arguments = {"task": "Sing.", "thread_id": thread_id}
        call = asyncio.create_task(mcp.call_tool("writer", arguments, progress_callback=progress))
        await heard.wait()
        return call

    gateway = hosted(client, drain=0)
    async with connected(await gateway.__aenter__()) as mcp:
        (await begin(mcp, "dropped")).cancel()
        assert (await client.result("dropped")).status == "cancelled"
        call = await begin(mcp, "kept")
        await gateway.__aexit__(None, None, None)
        await asyncio.gather(call, return_exceptions=True)
    may_finish.set()
    assert (await client.result("kept")).status == "completed"


async def test_the_user_confirms_and_only_staff_approve(client, serve, provider):
    provider.script = {
        "cashier": [
            Call("send_receipt", {"to": "al"}),
            Call("refund", {"secret_note": "vip"}),
            "Ok.",
        ]
    }
    await serve(cashier)
    user = answering("approve")
    async with hosted(client) as url, connected(url, elicitation_callback=user) as mcp:
        waiting = await mcp.call_tool("cashier", {"task": "Pay.", "thread_id": "t"})
        assert waiting.structured_content["status"] == "waiting_for_staff"
        assert "vip" not in waiting.model_dump_json()
        [request], task = (
            await client.requests("t"),
            {"task_id": waiting.structured_content["task_id"]},
        )
        forced = task | {"request_id": request.id, "answer": "approve"}
        assert (await mcp.call_tool("handloom_answer", forced)).is_error

        await client.approve("t", request.id)
        await client.result("t")
        done = await mcp.call_tool("handloom_result", task)
    assert done.structured_content["output"] == "Ok."
    assert b64decode(done.content[-1].resource.blob) == b"to\nal\n"


async def test_tokens_limit_the_tools_and_the_tasks(client, serve):
    await serve(booking, echo)
    async with hosted(client, public_teams=("echo",)) as url:
        async with connected(url, token=token_for("alice")) as mcp:
            assert "booking" not in [tool.name for tool in (await mcp.list_tools()).tools]
            assert (await mcp.call_tool("booking", {"task": "Book."})).is_error
            assert (await mcp.call_tool("echo", {"tsak": "Hello."})).is_error
            failed = await mcp.call_tool("echo", {"task": "fail"})
            assert (failed.is_error, "database" in failed.model_dump_json()) == (True, False)
            hers = (await mcp.call_tool("echo", {"task": {"n": 1}})).structured_content
            assert hers["output"] == {"n": 1}
        async with connected(url, token=token_for("bob")) as mcp:
            assert (await mcp.call_tool("handloom_result", {"task_id": hers["task_id"]})).is_error
        async with connected(url, token=READ_TOKEN) as mcp:
            assert "read-only" in (await mcp.call_tool("echo", {"task": "Hi."})).content[0].text
        async with httpx2.AsyncClient() as http:
            assert (await http.post(f"{url}/mcp")).status_code == 401
