"""A finished answer comes back whole, and nothing else passes for one."""

import asyncio
import json

import pytest

from handloom.models import Model, ToolSchema, complete
from handloom.testing import Call, Hold, Say
from tests.models.common import (
    CLAUDE,
    DEEPSEEK,
    GEMINI,
    GPT,
    IMAGE,
    PDF,
    failure,
    on_every_api,
    opaque,
    prompt,
    result,
    served,
    streamed_or_not,
    user,
)

TEXT = "One two\nthree\u2028 🧵"


@on_every_api
@streamed_or_not
async def test_text_and_calls(provider, name, stream):
    arguments = {"a": None, "snake_case": [1.5, {"camelCase": "é"}], "big": 2**60 + 1}
    provider.script = {"adder": [Say(TEXT, [Call("add", arguments), Call("add")]), "Done."]}
    model, shown = Model(name, stream=stream), []

    first = await complete(model, prompt(), shown.append)
    calls = first.message.calls
    second = await complete(
        model, prompt(user(), first.message, result(calls[1], "B"), result(calls[0], "A"))
    )

    assert "".join(shown) == first.message.text == TEXT
    assert len(shown) == (4 if stream else 1)
    assert [json.loads(call.arguments) for call in calls] == [arguments, {}]
    assert (first.finish_reason, second.finish_reason) == ("tool_calls", "stop")
    assert first.response_id != second.response_id
    request = provider.requests[-1]
    assert (request.stream, request.results) == (stream, ["A", "B"])
    assert [call.arguments for call in request.messages[1].calls] == [arguments, {}]
    assert len(opaque(request.body)) == 1


@on_every_api
async def test_no_sdk_logs_a_warning(provider, name, caplog):
    await complete(Model(name), prompt())

    sdks = ("openai", "anthropic", "google")
    assert [record.message for record in caplog.records if record.name.startswith(sdks)] == []


@on_every_api
async def test_text_shows_early_and_a_cancel_hangs_up(provider, name):
    hold, shown = Hold(after=2), asyncio.Queue()
    provider.script = {"adder": Say(TEXT, hold=hold)}
    call = asyncio.create_task(complete(Model(name), prompt(), shown.put_nowait))

    assert [await shown.get(), await shown.get()] == ["One", " two"]
    call.cancel()

    with pytest.raises(asyncio.CancelledError):
        await call
    assert await asyncio.to_thread(hold.disconnected.wait, 60)


@on_every_api
async def test_a_listeners_fault_is_not_blamed_on_the_model(provider, name):
    hold = Hold(after=1)
    provider.script = {"adder": Say(TEXT, hold=hold)}

    with pytest.raises(ZeroDivisionError):
        await complete(Model(name), prompt(), lambda text: 1 / 0)
    assert await asyncio.to_thread(hold.disconnected.wait, 60)


@on_every_api
@pytest.mark.parametrize(("chunks", "partial"), [(0, ""), (2, "One two"), (99, TEXT)])
async def test_a_stream_that_ends_early(provider, name, chunks, partial):
    provider.script = {"adder": Say(TEXT, [Call("add", {"a": 1})], cut_after=chunks)}

    error = await failure(Model(name))

    assert (error.kind, error.retryable, error.partial) == ("incomplete_stream", True, partial)


@on_every_api
async def test_an_error_inside_a_stream(provider, name):
    provider.script = {"adder": Say(TEXT, error_after=2)}

    error = await failure(Model(name))

    assert error.kind == ("overloaded" if name in (CLAUDE, GEMINI) else "server_error")
    assert error.partial == "One two"


@on_every_api
@streamed_or_not
@pytest.mark.parametrize("answer", ["word " * 99, Call("add", {"a": "long " * 99})], ids=type)
async def test_a_truncated_reply_fails_and_is_billed(provider, name, stream, answer):
    provider.script = {"adder": answer}

    error = await failure(Model(name, stream=stream, max_output_tokens=20))

    assert (error.kind, error.retryable) == ("truncated", False)
    assert "Raise max_output_tokens (20)" in str(error)
    assert error.usage.output_tokens == 20
    assert error.usage.cost > 0


@streamed_or_not
@pytest.mark.parametrize(
    ("name", "refusal", "safety"),
    [
        (GPT, "refused", "blocked"),
        (DEEPSEEK, "refused", "blocked"),
        (CLAUDE, "refused", "refused"),
        (GEMINI, "blocked", "blocked"),
    ],
)
async def test_refusals_and_safety_blocks(provider, name, stream, refusal, safety):
    provider.script = {"adder": [Say("No.", finish="refusal"), Say("First,", finish="safety")]}
    model = Model(name, stream=stream)

    assert [(await failure(model)).kind for _ in range(2)] == [refusal, safety]


@on_every_api
async def test_images_and_pdfs_from_users_and_tools(provider, name):
    provider.script = {"adder": [Call("add"), "Seen."]}
    model, task = Model(name), user("Look.", media=(IMAGE, PDF))

    reply = (await complete(model, prompt(task))).message
    await complete(model, prompt(task, reply, result(reply.calls[0], media=(PDF, IMAGE))))

    request = provider.requests[-1]
    assert request.messages[0].media == ["image/png", "application/pdf"]
    assert request.last.media == ["application/pdf", "image/png"]
    assert [json.dumps(request.body).count(media.base64) for media in (IMAGE, PDF)] == [2, 2]


@on_every_api
async def test_a_tool_whose_name_no_api_takes(provider, name):
    provider.script = lambda request: Call(request.tools[1])
    tools = [ToolSchema("files.read", "", {}), ToolSchema("files/read", "", {})]

    completion = await complete(Model(name), prompt(tools=tools))

    assert completion.message.calls[0].name == "files/read"


@on_every_api
async def test_half_a_character_in_a_prompt(provider, name):
    await complete(Model(name), prompt(user().model_copy(update={"text": "a\ud83e"})))

    assert provider.requests[0].last.text == "a\ufffd"


@on_every_api
async def test_reasoning_stays_at_the_endpoint_that_made_it(provider, monkeypatch, name):
    reply = (await complete(Model(name), prompt())).message
    monkeypatch.delenv("HANDLOOM_SCRIPTED_PROVIDER")

    with type(provider)({"adder": "Fine."}) as elsewhere:
        await complete(served(elsewhere, name), prompt(user(), reply, user()))

    assert opaque(reply.native.items)
    assert opaque(elsewhere.requests[0].body) == []
