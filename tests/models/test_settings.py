"""Names, settings and output schemas, as the provider receives them."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from handloom.errors import UsageError
from handloom.models import Model, OutputSchema, as_model, complete
from tests.models.common import (
    CLAUDE,
    DEEPSEEK,
    GEMINI,
    GPT,
    on_every_api,
    prompt,
    user,
    values,
)

LOCAL = "http://127.0.0.1:8000"


@pytest.mark.parametrize(
    ("given", "base_url", "provider", "name"),
    [
        (GPT, None, "openai", GPT),
        ("o3-mini", None, "openai", "o3-mini"),
        ("ft:gpt-4o:acme::1", None, "openai", "ft:gpt-4o:acme::1"),
        (CLAUDE, LOCAL, "anthropic", CLAUDE),
        (CLAUDE, f"{LOCAL}/v1/", "openai_compatible", CLAUDE),
        (f"google:{GEMINI}", None, "gcp.gemini", GEMINI),
        (DEEPSEEK, LOCAL, "deepseek", DEEPSEEK),
        ("anthropic:next", None, "anthropic", "next"),
        ("gpt-oss:20b", LOCAL, "openai_compatible", "gpt-oss:20b"),
        ("openai/gpt-6-luna", LOCAL, "openai_compatible", "openai/gpt-6-luna"),
        (f"chat:{GPT}", LOCAL, "openai_compatible", GPT),
    ],
)
def test_names(given, base_url, provider, name):
    model = as_model(given, base_url)

    assert (model.provider, model.name) == (provider, name)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("llama", {}, "Cannot tell which provider"),
        ("openai:", {}, "name is empty"),
        ("chat:llama", {}, "give the base_url"),
        (None, {}, "not a NoneType"),
        (GPT, {"base_url": "localhost:8000"}, "not an HTTP URL"),
        (GPT, {"max_output_tokens": 0}, "above 0"),
        (GPT, {"timeout": float("nan")}, "timeout must be"),
        (GPT, {"price": 3}, "price must be"),
        (GPT, {"reasoning_effort": 3}, "reasoning_effort must be"),
        (GPT, {"headers": {"X-A": "a\r\nb"}}, "one line"),
        (GPT, {"body": {"a": {1}}}, "plain JSON"),
        (GPT, {"body": {"stream": False}}, "give stream="),
        (GEMINI, {"body": {"generationConfig": {"maxOutputTokens": 9}}}, "max_output_tokens="),
    ],
)
def test_mistakes(name, settings, message):
    with pytest.raises(UsageError, match=message):
        Model(name, **settings)


@pytest.mark.parametrize(
    ("name", "key", "effort"),
    [
        (GPT, "effort", "low"),
        (DEEPSEEK, "reasoning_effort", "low"),
        (CLAUDE, "effort", "low"),
        (GEMINI, "thinkingLevel", "LOW"),
    ],
)
async def test_settings_reach_the_provider(provider, name, key, effort):
    settings = {"headers": {"X-Team": "blue"}, "body": {"metadata": {"user_id": "7"}}}

    await complete(Model(name, reasoning_effort="low", max_output_tokens=999, **settings), prompt())
    await complete(Model(name), prompt())

    tuned, plain = provider.requests
    assert (tuned.max_output_tokens, plain.max_output_tokens) == (999, 16_384)
    assert (tuned.headers["x-team"], tuned.body["metadata"]) == ("blue", {"user_id": "7"})
    assert list(values(tuned.body, key)) == [effort]
    assert list(values(plain.body, key, "metadata", "temperature", "tool_choice")) == []
    assert "x-team" not in plain.headers


async def test_body_merges_objects_joins_lists_and_removes_nulls(provider):
    body = {"reasoning": {"summary": "auto"}, "tools": [{"type": "web_search"}], "store": None}

    await complete(Model(GPT, reasoning_effort="low", body=body), prompt())
    await complete(Model(GPT), prompt())

    sent, plain = (request.body for request in provider.requests)
    assert sent["reasoning"] == {"effort": "low", "summary": "auto"}
    assert [tool["type"] for tool in sent["tools"]] == ["function", "web_search"]
    assert ("store" in sent, plain["store"]) == (False, False)


async def test_a_large_output_limit_without_streaming(provider):
    await complete(Model(CLAUDE, stream=False, max_output_tokens=64_000), prompt())

    assert provider.requests[0].max_output_tokens == 64_000


@pytest.mark.parametrize(
    ("body", "marks"),
    [
        ({}, [{"type": "ephemeral"}] * 2),
        ({"cache_control": {"ttl": "1h"}}, [{"type": "ephemeral", "ttl": "1h"}] * 2),
        ({"cache_control": None}, []),
    ],
)
async def test_claude_is_asked_to_cache(provider, body, marks):
    await complete(Model(CLAUDE, body=body), prompt())

    assert list(values(provider.requests[0].body, "cache_control")) == marks


@on_every_api
async def test_a_longer_history_starts_as_the_shorter_did(provider, name):
    model, messages = Model(name), [user()]
    for _ in range(3):
        messages += [(await complete(model, prompt(*messages))).message, user("More.")]

    *_, [shorter], [longer] = (
        values(request.body, "input", "messages", "contents") for request in provider.requests
    )
    assert longer[: len(shorter)] == shorter


class Plain(BaseModel):
    kind: Literal["a"]
    tags: list[str]
    note: str | None = None


class Nested(BaseModel):
    first: Plain
    others: list[Plain | int]


class Awkward(BaseModel):
    code: Annotated[str, Field(pattern="^(?:a|b)$", max_length=3)]
    counts: dict[str, int]
    size: int = 3


class Tree(BaseModel):
    children: list["Tree"]


@pytest.mark.parametrize("tools", [True, False])
@pytest.mark.parametrize("name", [GPT, DEEPSEEK, CLAUDE, GEMINI, "gemini-2.5-pro", "chat:gpt-4o"])
async def test_an_output_schema_is_enforced_or_asked_for(provider, name, tools):
    model = Model(name, base_url=LOCAL)
    for kind in Plain, Nested, Awkward, Tree:
        output = OutputSchema(f"{kind.__name__}[x]", kind.model_json_schema())

        await complete(model, prompt(output=output, **({} if tools else {"tools": ()})))

        request = provider.requests[-1]
        able = name != DEEPSEEK and not (tools and name == "gemini-2.5-pro")
        assert bool(request.output_schema) == (able and kind in (Plain, Nested))
        assert request.output_schema or kind.__name__ in request.system
