"""Replies that the formats allow, or that compatible servers send anyway."""

import json

import pytest

from handloom.models import complete
from tests.models.common import (
    CLAUDE,
    GEMINI,
    GPT,
    chunk,
    failure,
    on_every_api,
    prompt,
    result,
    served,
    streamed_or_not,
    user,
)


def whole(finish="stop", **message):
    return {"id": "1", "choices": [{"message": message, "finish_reason": finish}]}


def piece(name=None, arguments="", **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def candidate(*parts, finish="STOP"):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("f", '{"a":', index=0), piece("g", "{}", index=1), piece(None, "1}", index=0)],
        [piece("f", '{"a":1}', index=0, id="1"), piece("g", "", index=0, id="2")],
        [piece("f", '{"a":', id="1"), piece("f", "1}", id="1"), piece("g", id="2")],
        [piece("f", {"a": 1}, id=""), piece("g", "{}", id="")],
        [piece("f", '{"a":1}', index=0, id="1"), piece("g", "{}", index=1, id="1")],
    ],
    ids=["interleaved", "one index", "no index", "no ids", "one id"],
)
async def test_parallel_calls_however_they_are_numbered(canned, pieces):
    canned.stream(*pieces, chunk("stop"))

    completion = await complete(served(canned, "llama"), prompt())

    calls = completion.message.calls
    assert [(c.name, json.loads(c.arguments)) for c in calls] == [("f", {"a": 1}), ("g", {})]
    assert len({call.id for call in calls} - {""}) == 2
    assert completion.finish_reason == "tool_calls"


async def test_a_character_split_between_chunks(canned):
    canned.stream(chunk(content="a\ud83e"), chunk(content="\uddf5b\ud83e"), chunk("stop"))
    shown = []

    completion = await complete(served(canned, "llama"), prompt(), shown.append)

    assert completion.message.text == "".join(shown) == "a🧵b\ufffd"


async def test_a_server_that_reports_no_usage_still_counts(canned):
    canned.answer(whole(content="word " * 70))

    usage = (await complete(served(canned, "llama"), prompt())).usage

    assert (usage.model_calls, usage.unpriced_calls) == (1, 1)
    assert usage.input_tokens > 0
    assert 70 <= usage.output_tokens <= 140


async def test_a_dropped_connection(canned):
    canned.stream(chunk(content="Half"), missing=99)

    error = await failure(served(canned, "llama"))

    assert (error.kind, error.partial) == ("incomplete_stream", "Half")


@streamed_or_not
@pytest.mark.parametrize(
    ("name", "body", "kind"),
    [
        ("llama", whole("abort", content="Half"), "malformed"),
        ("llama", whole(None, content="Half"), "malformed"),
        ("llama", whole("tool_calls", content="I will call."), "malformed"),
        ("llama", {"error": {"code": 429, "message": "Slow down."}}, "rate_limited"),
        (GPT, {"status": "in_progress", "output": []}, "malformed"),
        (GPT, {"status": "failed", "error": {"code": "server_error"}}, "server_error"),
        (CLAUDE, {"stop_reason": "pause_turn", "content": []}, "malformed"),
        (CLAUDE, {"stop_reason": "schema_enforcement_failed", "content": []}, "malformed"),
        (CLAUDE, {"stop_reason": "model_context_window_exceeded", "content": []}, "overflow"),
        (GEMINI, candidate(finish="MALFORMED_FUNCTION_CALL"), "malformed"),
        (GEMINI, candidate({"text": "Half"}, finish="CONTINUATION"), "truncated"),
        (GEMINI, {"promptFeedback": {"blockReason": "OTHER"}}, "blocked"),
    ],
)
async def test_a_200_that_is_no_answer(canned, name, stream, body, kind):
    canned.answer(body)

    assert (await failure(served(canned, name, stream=stream))).kind == kind
    assert len(canned.requests) == 1


@on_every_api
@streamed_or_not
@pytest.mark.parametrize("body", ["", "<html>Sign in</html>", "[]", "null", '{"id": '])
async def test_a_200_that_is_not_the_api(canned, name, stream, body):
    canned.answer(body, content_type="text/html")

    error = await failure(served(canned, name, stream=stream))

    assert error.kind in ("malformed", "incomplete_stream")


async def test_signed_reasoning_through_a_gateway(canned):
    detail = {"type": "reasoning.text", "index": 0}
    signed = {"google": {"thought_signature": "c2ln"}}
    canned.stream(
        chunk(reasoning_details=[detail | {"text": "Hm"}]),
        chunk(reasoning_details=[detail | {"text": "m.", "signature": "abc"}]),
        piece("add", "{}", id="1", extra_content=signed),
        chunk("tool_calls"),
    )
    model = served(canned, "vendor/model")

    reply = (await complete(model, prompt())).message
    await complete(model, prompt(user(), reply, result(reply.calls[0])))

    sent = canned.requests[-1].body["messages"][2]
    assert sent["reasoning_details"] == [detail | {"text": "Hmm.", "signature": "abc"}]
    assert sent["tool_calls"][0]["extra_content"] == signed


async def test_claudes_blocks_go_back_in_order(canned):
    blocks = [
        {"type": "redacted_thinking", "data": "abc"},
        {"type": "text", "text": "First."},
        {"type": "thinking", "thinking": "", "signature": "def"},
        {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"a": 1}},
        {"type": "text", "text": "Second."},
    ]
    canned.answer({"stop_reason": "tool_use", "content": blocks})
    model = served(canned, CLAUDE)

    reply = (await complete(model, prompt())).message
    await complete(model, prompt(user(), reply, result(reply.calls[0])))

    assert canned.requests[-1].body["messages"][1]["content"] == blocks


@streamed_or_not
async def test_geminis_signed_parts_are_not_merged(canned, stream):
    parts = [{"text": "A"}, {"text": "B", "thoughtSignature": "ab+/"}, {"text": "C"}]
    canned.answer(candidate({"text": "Hm.", "thought": True}, *parts))
    model = served(canned, GEMINI, stream=stream)

    reply = (await complete(model, prompt())).message
    await complete(model, prompt(user(), reply))

    assert reply.text == "ABC"
    assert canned.requests[-1].body["contents"][1]["parts"] == parts


async def test_an_edited_reply_goes_back_without_its_reasoning(provider):
    model = served(provider, GPT)
    reply = (await complete(model, prompt())).message

    await complete(model, prompt(user(), reply.model_copy(update={"text": "Edited."})))

    assert provider.requests[-1].body["input"][1] == {"role": "assistant", "content": "Edited."}
