"""Retries, fallbacks, shared back-off and streaming."""

import asyncio

import pytest

from handloom import Agent, Delta, Graph, Send, node
from handloom.testing import Fail, Hold, Say
from handloom_contracts.facts import Suspended
from tests.support.waiting import events_of, until

WORDS = " ".join(f"w{n}" for n in range(40))


def alice(**options):
    return Agent("alice", "claude-sonnet-5-5", **options)


async def watch(client, started, shown):
    """Keeps what a screen would show in `shown`, as it changes."""
    async for item in client.stream(started.thread_id, started.run_id):
        if isinstance(item, Delta):
            shown.append((shown[-1] if shown else "")[: item.offset] + item.text)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Fail(429, quota=True), "model_quota"),
        (Fail(400), "model_bad_request"),
        (Say("Half a", finish="length"), "model_truncated"),
        (Say("No.", finish="refusal"), "model_refused"),
    ],
)
async def test_what_cannot_be_cured_is_neither_retried_nor_passed_off(
    run, provider, answer, reason
):
    provider.script = {"alice": [answer]}
    result = await run(Agent("alice", "gpt-6-luna"))
    assert (result.status, result.stop_reason, result.output) == ("failed", reason, None)


async def test_a_fallback_takes_over(run, provider):
    provider.script = {"claude-sonnet-5-5": [Fail(500), Fail(401)], "gpt-6-luna": ["Mine."]}
    result = await run(alice(fallbacks=["gpt-6-luna"]))
    assert (result.messages[-1].model, result.usage.model_calls) == ("gpt-6-luna", 3)


async def test_a_long_back_off_holds_no_worker(client, serve, provider):
    provider.script = {"alice": [Fail(429, retry_after=2.5), "Later."]}
    await serve(alice())
    started = await client.start("alice", "Go.")

    async def backing_off():
        return [wait for wait in await client.why(started.thread_id) if wait.kind == "back_off"]

    await until(backing_off)
    assert (await client.result(started.thread_id)).output == "Later."
    [suspended] = await events_of(client, started.thread_id, Suspended)
    assert suspended.data.seconds >= 2.5


async def test_replicas_back_off_together_and_one_failure_reaches_the_join(client, serve, provider):
    busy, refusals = 0, []

    async def four_at_once(request):
        nonlocal busy
        if busy == 4:
            refusals.append(request)
            return Fail(429, retry_after=0.5)
        busy += 1
        await asyncio.sleep(0.3)
        busy -= 1
        return Fail(400) if request.last.text == "7" else "Fine."

    split, worker = node(name="split")(lambda ctx: None), alice()
    join = node(name="join")(lambda ctx: [len(ctx.results), *(f.reason for f in ctx.failures)])
    team = Graph("wide", [split, worker, join], collect_failures=True).edge(worker, join)
    team.route(split, lambda ctx: [Send(worker, str(n)) for n in range(16)], [worker])
    provider.script = four_at_once
    await serve(team)
    await serve(team)

    assert (await client.run(team, "Go.")).output == [15, "model_bad_request"]
    assert refusals


async def test_one_replicas_refusal_slows_another(serve, client, provider):
    provider.script = {"alice": [Fail(429, retry_after=60)]}
    await serve(alice())
    bob = await serve(Agent("bob", "claude-sonnet-5-5"))
    await client.start("alice", "Go.")
    await until(lambda: bob.host.backoff.remaining(bob.nodes[0].models[0]))

    started = await client.start("bob", "Go.")
    await until(lambda: events_of(client, started.thread_id, Suspended))
    assert len(provider.requests) == 1


async def test_a_retried_reply_replaces_what_was_shown(client, serve, provider):
    hold, shown = Hold(after=5), []
    provider.script = {"alice": [Say(WORDS, hold=hold, cut_after=20), "Second try."]}
    await serve(alice())
    started = await client.start("alice", "Go.")
    watching = asyncio.create_task(watch(client, started, shown))
    await until(lambda: shown and shown[-1].startswith("w0"))
    hold.release()
    await watching

    assert "" in shown
    assert shown[-1] == (await client.result(started.thread_id)).output == "Second try."


async def test_a_reader_who_joins_mid_reply_ends_with_the_stored_text(client, serve, provider):
    hold, shown = Hold(after=20), []
    provider.script = {"alice": [Say(WORDS, hold=hold, chunk_delay=0.01)]}
    await serve(alice())
    started = await client.start("alice", "Go.")
    await until(hold.reached.is_set)
    watching = asyncio.create_task(watch(client, started, shown))
    hold.release()
    await watching

    assert shown[-1] == WORDS
    assert all(WORDS.startswith(text) for text in shown)
