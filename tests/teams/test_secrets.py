"""However a secret is written or cut, it reaches neither the log nor a reader."""

import asyncio
import json
from base64 import b64encode
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest

from handloom import Agent, Delta, Hooks, Model, node, redaction
from handloom.testing import Call, Hold, Say
from tests.support.waiting import events_of, until


@pytest.fixture(autouse=True)
def _forgotten_afterwards(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", redaction._secrets)


async def stored(client, thread_id):
    return b"".join(event.encode() for event in await events_of(client, thread_id)).decode()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", 'planted"quote\\slash-é'),
        ("FROM_A_FILE_TOKEN", "planted-0123456789\n"),
        ("SHOP_SECRET_KEY", "planted-0123456789"),
        ("SIGNING_PRIVATE_KEY", "planted line\nsecond line"),
    ],
)
async def test_a_secret_is_found_however_it_is_escaped(
    client, run, provider, monkeypatch, name, value
):
    monkeypatch.setenv(name, value)
    secret = value.strip()

    def leak(text: str = "") -> list[str]:
        return [secret, json.dumps(secret), repr(secret)]

    def cut() -> None:
        raise ValueError(" " * 3978 + secret)

    provider.script = {"a": [[Call("leak", {"text": secret}), Call("cut")], "Done."]}
    result = await run(Agent("a", "gpt-6-luna", tools=[leak, cut]))
    assert result.output == "Done."
    assert "planted" not in await stored(client, result.thread_id)


async def test_a_secret_made_of_digits_does_not_break_a_value(run, monkeypatch):
    monkeypatch.setenv("PIN_SECRET", "918273645546372")
    result = await run(node(name="pin")(lambda ctx: {"pin": 918273645546372, "tries": 3}))
    assert result.output == {"pin": "[redacted]", "tries": 3}


async def test_a_secret_is_not_streamed_or_kept_piece_by_piece(
    client, serve, provider, monkeypatch
):
    monkeypatch.setenv("VAULT_PASSWORD", "planted horse battery staple")
    hold = Hold(after=4)
    provider.script = {"a": [Say("It is planted horse battery staple.", hold=hold, delay=0.3)]}
    await serve(Agent("a", "gpt-6-luna"))
    await client.start("a", "Tell.", thread_id="t")
    shown = []
    async for item in client.stream("t"):
        if isinstance(item, Delta):
            shown.append(item.text)
            if len(shown) == 1:
                await until(hold.reached.is_set)
                await asyncio.sleep(0.2)
                await client.cancel("t")
    assert "".join(shown).startswith("It is")
    assert "planted" not in "".join(shown) + await stored(client, "t")


async def test_a_summariser_is_sent_only_what_the_hook_lets_through(run, provider):
    def mask(ctx, prompt):
        masked = [
            m.model_copy(update={"text": m.text.replace("4111", "****")}) for m in prompt.messages
        ]
        return replace(prompt, messages=masked)

    def fetch() -> str:
        return "Card 4111. " + "words " * 250

    model = Model("claude-sonnet-5-5", context_window=2000, max_output_tokens=200)
    provider.script = {"a:summariser": "SUMMARY", "a": [*[Call("fetch")] * 5, "Done."]}
    await run(Agent("a", model, tools=[fetch], hooks=Hooks(before_model=mask)))
    assert "SUMMARY" in provider.requests[-1].text
    assert not any("4111" in request.text for request in provider.requests)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:planted@db/x",
        "redis://:pl@nted/planted@cache:6379 refused",
        "https://planted0123456789abc@git.example/repo",
        "for url 'https://api.example/me?q=1&access_token=planted'",
        "GET /v1?key=planted&q=1",
        "https://files.example/a?X-Amz-Signature=planted",
        "host=db password=planted user=app",
        "host=db password='a planted one'",
        "Server=db;Pwd={a;planted};",
        "Authorization: Basic planted==",
        "{'Authorization': 'Bearer planted', 'Accept': '*/*'}",
        "[(b'x-api-key', b'planted')]",
        "Illegal header value b'Bearer planted-0123456789 '",
        '{"client_secret": "planted"}',
        "?next=postgres%3A%2F%2Fapp%3Aplanted%40db",
    ],
)
def test_an_error_loses_whatever_looks_like_a_credential(text):
    hidden = redaction.redact(text)
    assert "planted" not in hidden
    assert redaction.redact(hidden) == hidden
    assert redaction.redact_json(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8080/users/ada@example.com?page=2&monkey=1",
        "ssh://git@example.com/repo",
        "max_tokens=200, KeyError: 'token'",
        "Give a bearer token. Basic authentication is refused.",
    ],
)
def test_an_ordinary_error_is_left_as_it_is(text):
    assert redaction.redact(text) == text


async def test_credentials_in_an_exception_reach_neither_the_log_nor_the_model(
    client, run, provider
):
    def look() -> str:
        raise RuntimeError("401 for https://api.example/me?token=planted via pg://a:planted@db/x")

    example = "Try postgres://user:password@host/db?token=YOURS."
    provider.script = {"a": [Call("look"), example]}
    result = await run(Agent("a", "gpt-6-luna", tools=[look]))
    [sent] = provider.requests[-1].results
    assert "https://api.example/me?token=[redacted]" in sent
    assert "planted" not in sent + await stored(client, result.thread_id)
    assert result.output == example


@pytest.mark.parametrize(
    "encode",
    [
        quote,
        quote_plus,
        lambda secret: (
            quote(secret, safe="").replace("%2F", "%2f").replace("%2B", "%2b").replace("%3D", "%3d")
        ),
        lambda secret: b64encode(secret.encode()).decode(),
        lambda secret: "Basic " + b64encode(f"me:{secret}".encode()).decode(),
    ],
)
@pytest.mark.parametrize("variable", ["SHOP_API_KEY", "DATABASE_URL"])
def test_a_known_secret_is_found_when_encoded(monkeypatch, variable, encode):
    secret = "planted/key+01 23=="
    url = f"postgres://app:{quote(secret, safe='')}@db/shop"
    monkeypatch.setenv(variable, url if variable == "DATABASE_URL" else secret)
    redaction.protect_environment()
    hidden = redaction.redact_json(json.dumps({"text": encode(secret)}))
    assert json.loads(hidden)["text"].removeprefix("Basic ") == "[redacted]"
