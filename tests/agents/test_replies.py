"""Replies that are sent back: empty ones, and those that a hook vetoes."""

import asyncio

import pytest

from handloom import Agent, Hooks, Model, Veto
from handloom.testing import Call, Hold, Say
from tests.history.common import exported

CARD = "4111 1111 1111 1111"
MODELS = ["gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash"]


def stock(item: str = "tea") -> str:
    """Count what is left."""
    return "3 left"


@pytest.mark.parametrize("model", MODELS)
async def test_an_empty_reply_is_asked_for_again(run, provider, model):
    provider.script = {"clerk": [Call("stock"), "", " \n", "Three are left."]}
    assert (await run(Agent("clerk", model, tools=[stock]))).output == "Three are left."
    assert "empty" in provider.requests[-1].last.text


async def test_a_model_that_stays_silent_fails_the_run(run, provider):
    provider.script = {"clerk": lambda request: ""}
    result = await run(Agent("clerk", MODELS[0]))
    assert (result.status, result.stop_reason) == ("failed", "invalid_answer")


def vetoes(ctx, reply):
    if CARD in reply.text:
        raise Veto("Do not repeat card numbers.")


def crashes(ctx, reply):
    raise RuntimeError("The checker is down.")


async def everything(client, thread_id):
    """All that a reader of the thread's stream, its result or its export is given."""
    streamed = [item.model_dump_json() async for item in client.stream(thread_id)]
    result = await client.result(thread_id)
    return f"{streamed} {result.model_dump_json()} {await exported(client, thread_id)}"


@pytest.mark.parametrize("model", [Model(MODELS[0], reasoning_effort="high"), *MODELS[1:]])
@pytest.mark.parametrize(
    "reply",
    [f"It is {CARD}.", CARD + " continuing" * 3100, Say(CARD, [Call("stock", {"item": CARD})])],
    ids=["short", "large", "with a call"],
)
async def test_a_vetoed_reply_is_kept_nowhere_and_the_model_is_told_why(
    client, serve, provider, model, reply
):
    provider.script = {"clerk": [reply, "I cannot show that."]}
    await serve(Agent("clerk", model, tools=[stock], hooks=Hooks(after_model=vetoes)))
    await client.start("clerk", "Which card?", thread_id="t")
    seen = await everything(client, "t")
    assert ("I cannot show that." in seen, CARD in seen) == (True, False)
    assert "Do not repeat card numbers." in provider.requests[-1].last.text
    assert CARD not in str(provider.requests[-1].body)


@pytest.mark.parametrize(
    ("hook", "reason"),
    [(vetoes, "invalid_answer"), (crashes, "error"), (lambda ctx, reply: "Hidden.", "finished")],
)
async def test_nor_is_one_that_fails_the_run_or_is_rewritten(run, client, provider, hook, reason):
    provider.script = {"clerk": CARD}
    result = await run(Agent("clerk", MODELS[1], hooks=Hooks(after_model=hook)), thread_id="t")
    assert (result.stop_reason, CARD in await everything(client, "t")) == (reason, False)


async def test_nor_is_one_that_is_cancelled_before_the_hook_has_seen_it(client, serve, provider):
    provider.script = {"clerk": [Say(CARD + " and more" * 9, hold=(hold := Hold(after=8)))]}
    await serve(Agent("clerk", MODELS[0], hooks=Hooks(after_model=vetoes)))
    await client.start("clerk", "Which card?", thread_id="t")
    await asyncio.to_thread(hold.reached.wait)
    await client.cancel("t")
    assert "4111 " not in await everything(client, "t")
