"""A user's own SDK client, as for Azure, Bedrock and Vertex."""

import base64
import json
import secrets
import struct
import sys
import zlib

import anthropic
import openai
import pytest
from google import genai

from handloom.errors import UsageError
from handloom.models import Model, complete
from handloom.testing import Fail, ScriptedProvider
from tests.models.common import (
    CLAUDE,
    GEMINI,
    GPT,
    failure,
    on_every_api,
    prompt,
    streamed_or_not,
    values,
)

KEY = "key"


def own_client(name, url, key):
    if name == CLAUDE:
        return anthropic.AsyncAnthropic(base_url=url, api_key=key)
    if name == GEMINI:
        options = {"base_url": url, "retry_options": {"attempts": 5}}
        return genai.Client(api_key=key, vertexai=False, http_options=options).aio
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=key)


@on_every_api
@streamed_or_not
async def test_a_users_own_client(name, stream):
    key = f"own-{secrets.token_hex(12)}"
    with ScriptedProvider({"adder": [Fail(500, message=f"Saw {key}"), "Fine."]}) as provider:
        async with own_client(name, provider.url, key) as client:
            model = Model(name, client=client, stream=stream)
            error = await failure(model)
            completion = await complete(model, prompt())

    provider.verify()
    assert (error.kind, completion.message.text) == ("server_error", "Fine.")
    assert key not in str(error)
    assert key in str(dict(provider.requests[1].headers))
    assert bool(list(values(provider.requests[1].body, "cache_control"))) == (name == CLAUDE)


@pytest.mark.parametrize(
    ("name", "path", "limit"),
    [
        ("prod", "/openai/deployments/prod/chat/completions?", "max_completion_tokens"),
        ("openai:prod", "/openai/responses?", "max_output_tokens"),
    ],
)
async def test_an_azure_client(canned, name, path, limit):
    options = {"azure_endpoint": canned.url, "api_key": KEY, "api_version": "2026-01-01"}
    async with openai.AsyncAzureOpenAI(**options) as client:
        await failure(Model(name, client=client, max_output_tokens=99))

    [request] = canned.requests
    assert request.path.startswith(path)
    assert (request.headers["api-key"], request.body[limit]) == (KEY, 99)


async def test_gemini_on_vertex(canned):
    canned.answer(
        {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}
    )
    client = genai.Client(vertexai=True, api_key=KEY, http_options={"base_url": canned.url})

    async with client.aio:
        completion = await complete(Model(GEMINI, client=client), prompt())

    assert completion.message.text == "Hi"
    assert f"publishers/google/models/{GEMINI}" in canned.requests[0].path
    assert canned.requests[0].body["contents"] == [{"role": "user", "parts": [{"text": "Hi"}]}]


def test_a_client_of_the_wrong_kind():
    with openai.OpenAI(api_key=KEY, base_url="http://127.0.0.1") as client:
        with pytest.raises(UsageError, match="must be an async client"):
            Model(GPT, client=client)
        with pytest.raises(UsageError, match="Leave out base_url"):
            Model(GPT, client=client, base_url="http://127.0.0.1")


@pytest.mark.parametrize(
    ("kind", "secret", "options", "path"),
    [
        ("Bedrock", "api_key", {"aws_region": "r"}, f"/model/{CLAUDE}/invoke"),
        ("Vertex", "access_token", {"region": "r", "project_id": "p"}, f"{CLAUDE}:rawPredict"),
        ("Foundry", "api_key", {}, "/v1/messages"),
    ],
)
async def test_claude_on_a_cloud(canned, kind, secret, options, path):
    key = f"own-{secrets.token_hex(12)}"
    make = getattr(anthropic, f"AsyncAnthropic{kind}")

    async with make(base_url=canned.url, **{secret: key}, **options) as client:
        model = Model(CLAUDE, client=client, stream=False)
        canned.answer({"message": f"{key} has expired."}, 403)
        error = await failure(model)
        canned.answer({"stop_reason": "end_turn", "content": [{"type": "text", "text": "Hi"}]})
        completion = await complete(model, prompt())

    assert (error.kind, completion.message.text) == ("auth", "Hi")
    assert "[redacted] has expired" in str(error)
    request = canned.requests[-1]
    assert request.path.endswith(path)
    assert request.body["system"][0]["text"] == "You are adder."
    assert "cache_control" in request.body["messages"][-1]["content"][-1]


def frame(kind, name, payload):
    """One message of AWS's binary event stream."""
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in [(":message-type", kind), (f":{kind}-type", name)]
    )
    body = json.dumps(payload).encode()
    data = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    data += struct.pack(">I", zlib.crc32(data)) + headers + body
    return data + struct.pack(">I", zlib.crc32(data))


def chunk(kind, **fields):
    event = json.dumps({"type": kind, **fields}).encode()
    return frame("event", "chunk", {"bytes": base64.b64encode(event).decode()})


async def test_bedrock_streams_binary_frames(canned):
    begun = (
        chunk("message_start", message={"id": "m", "content": [], "usage": {"input_tokens": 5}})
        + chunk("content_block_start", index=0, content_block={"type": "text", "text": ""})
        + chunk("content_block_delta", index=0, delta={"type": "text_delta", "text": "Hi"})
        + chunk("content_block_stop", index=0)
    )
    end = chunk("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 2})
    faults = {
        b"": "incomplete_stream",
        frame("exception", "throttlingException", {"message": "Slow."}): "rate_limited",
        frame("exception", "internalServerException", {"message": "Oops."}): "server_error",
    }
    options = {"base_url": canned.url, "api_key": KEY, "aws_region": "r"}

    async with anthropic.AsyncAnthropicBedrock(**options) as client:
        model = Model("us.anthropic.claude-sonnet-4-5-20250929-v1:0", client=client)
        for ending, kind in faults.items():
            canned.answer(begun + ending, content_type="application/vnd.amazon.eventstream")
            error = await failure(model)
            assert (error.kind, error.partial) == (kind, "Hi")
        canned.answer(begun + end, content_type="application/vnd.amazon.eventstream")
        completion = await complete(model, prompt())

    assert (completion.message.text, completion.usage.tokens) == ("Hi", 7)


async def test_a_client_that_lacks_a_package(canned, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.parsers", None)
    canned.answer(b"", content_type="application/vnd.amazon.eventstream")
    options = {"base_url": canned.url, "api_key": KEY, "aws_region": "r"}

    async with anthropic.AsyncAnthropicBedrock(**options) as client:
        with pytest.raises(UsageError, match=r"botocore.*anthropic\[bedrock\]"):
            await complete(Model(CLAUDE, client=client), prompt())
