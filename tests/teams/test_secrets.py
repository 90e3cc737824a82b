"""However a secret is written or cut, it reaches neither the log nor a reader."""

import asyncio
import json
from dataclasses import replace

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
