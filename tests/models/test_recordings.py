"""Real exchanges, served again over loopback."""

import asyncio
import json
from pathlib import Path

import pytest

from handloom.models import Model, complete
from tests.models import oracle
from tests.models.common import failure, opaque, prompt, result, user

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "recordings"
APIS = {
    "/responses": ("openai", oracle.responses),
    "/chat/completions": ("chat", oracle.chat),
    "/messages": ("anthropic", oracle.messages),
    "enerateContent": ("gemini", oracle.gemini),
}
BY_STATUS = {400: "bad_request", 401: "auth", 404: "not_found", 429: "rate_limited"}
BY_FINISH = {
    **dict.fromkeys(["length", "max_output_tokens", "max_tokens", "MAX_TOKENS"], "truncated"),
    **dict.fromkeys(["content_filter", "SAFETY"], "blocked"),
    "refusal": "refused",
}
IN_STREAM = {"openrouter/stream_error_after_200": "bad_request"}
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.json"))

pytestmark = pytest.mark.skipif(not NAMES, reason="no recordings in ../shared/recordings")


@pytest.mark.parametrize("name", NAMES or ["none"])
async def test_recording(canned, name):
    recording = json.loads((FOLDER / f"{name}.json").read_text())
    apis = [api for ending, api in APIS.items() if recording["endpoint"].endswith(ending)]
    if not apis:
        pytest.skip(f"Handloom does not use {recording['endpoint']}")
    [(prefix, read)] = apis
    status, content_type = recording["status"], recording["content_type"]
    canned.answer(recording["response"], status, content_type)
    streamed = "event-stream" in content_type
    # A whole reply must also do for a model that asked for a stream.
    models = [
        Model(f"{prefix}:{recording['request'].get('model', 'm')}", base_url=canned.url, stream=s)
        for s in {True, streamed}
    ]

    if status != 200 or name in IN_STREAM:
        for model in models:
            error = await failure(model)
            assert error.kind == (IN_STREAM.get(name) or BY_STATUS[status])
            if status != 200:
                assert recording["response"]["error"]["message"][:40] in str(error)
        return
    said = await asyncio.to_thread(read, canned.url, streamed)
    for model in models:
        if said.finish in BY_FINISH:
            error = await failure(model)
            assert (error.kind, error.partial) == (BY_FINISH[said.finish], said.text)
            assert counts(error.usage) == said.usage
        else:
            await check_finished(canned, model, said)


async def check_finished(canned, model, said):
    shown = []
    completion = await complete(model, prompt(), shown.append)

    message = completion.message
    assert said.text or said.calls
    assert message.text == "".join(shown) == said.text
    assert completion.finish_reason == ("tool_calls" if said.calls else "stop")
    assert counts(completion.usage) == said.usage
    for call, (call_id, name, arguments) in zip(message.calls, said.calls, strict=True):
        assert (call.name, json.loads(call.arguments)) == (name, arguments)
        assert call.id == call_id or not call_id
    assert len({call.id for call in message.calls} - {""}) == len(said.calls)

    stored = type(message).model_validate_json(message.model_dump_json())
    await complete(model, prompt(user(), stored, *map(result, message.calls)))
    assert opaque(canned.requests[-1].body) == said.opaque


def counts(usage):
    cache = usage.cache_read_tokens, usage.cache_write_tokens
    return usage.input_tokens, usage.output_tokens, *cache, usage.reasoning_tokens
