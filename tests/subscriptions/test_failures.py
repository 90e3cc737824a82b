import asyncio
import json
import time
from itertools import pairwise

import pytest
from click.testing import CliRunner
from faststream import FastStream

import handloom
from handloom import Event, Subscriptions
from handloom.cli import main
from handloom_contracts.facts import Replied, RunEnded
from tests.subscriptions.common import caught_up, consumers, pair
from tests.support.relay import Relay
from tests.support.waiting import until


async def parked(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, main, ["parked", *map(str, arguments)])


async def test_an_event_that_keeps_failing_is_parked_and_can_be_sent_again(run, client, listen):
    events, tries, done, broken = Subscriptions(), [], [], True

    @events.on("billing", retries=2, backoff=0.05)
    async def bill(event: Event[RunEnded]):
        if event.thread == "bad" and broken:
            tries.append(time.monotonic())
            raise ValueError("no \x1b[31maccount")
        done.append(event.thread)

    async with FastStream(events):
        await run(pair, thread_id="bad")
        await run(pair, thread_id="good")
        await caught_up(client, "billing")
    first, second = (later - earlier for earlier, later in pairwise(tries))
    assert (first >= 0.04, second >= 0.09, done) == (True, True, ["good"])
    shown = (await parked()).output
    assert "billing  run_ended of thread 'bad'" in shown
    assert "ValueError: no \\x1b[31maccount" in shown

    # The request waits for the subscriber. If it fails again, it is parked again.
    assert (await parked("billing", "--resend")).exit_code == 0
    assert "being sent again" in (await parked()).output
    await listen(events)

    async def is_parked_again():
        return not (await client.bus.parked.all())[0].resending

    await until(is_parked_again)
    assert len(tries) == 6

    broken = False
    [note] = json.loads((await parked("--json")).output)
    await parked("billing", "--resend", "--sequence", note["sequence"])

    async def is_cleared():
        return not await client.bus.parked.all()

    await until(is_cleared)
    assert done == ["good", "bad"]


@pytest.mark.malformed_events
async def test_a_malformed_event_is_parked_at_once_and_can_be_discarded(listen, client):
    events, seen = Subscriptions(), []

    @events.on("audit")
    async def audit(event: Event):
        seen.append(event)

    await listen(events)
    await client.bus.js.publish(client.bus.subjects.event("t", "replied", "_", "_"), b"{")
    [note] = await until(client.bus.parked.all)
    assert (note.by, seen) == ("audit", [])
    assert "not a Handloom event" in note.reason

    for mistake in (["--resend"], ["worker", "--resend"], ["audit", "--sequence", 99]):
        assert (await parked(*mistake)).exit_code == 2
    await parked("audit", "--discard")
    assert (await parked()).output == "Nothing is parked.\n"


async def test_a_slow_handler_keeps_its_lease(listen, run, client, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    events = Subscriptions()

    @events.on("slow")
    async def slow(event: Event[RunEnded]):
        await asyncio.sleep(2)

    await listen(events)
    await run(pair)
    await caught_up(client, "slow")
    [consumer] = await consumers(client, "slow")
    assert consumer["delivered"]["consumer_seq"] == 1


async def test_a_deleted_consumer_is_made_again_and_loses_nothing(listen, run, client):
    await run(pair, thread_id="before")
    events, seen = Subscriptions(), []

    @events.on("steady")
    async def steady(event: Event[RunEnded]):
        seen.append(event.thread)

    await listen(events)
    await client.bus.js.api(f"CONSUMER.DELETE.{client.bus.log.stream}.subscription~steady~0")
    await run(pair, thread_id="meanwhile")
    assert await until(lambda: seen) == ["meanwhile"]


async def test_a_large_value_that_was_erased_parks_nothing(listen, client):
    events, seen = Subscriptions(), []

    @events.on("late", agent="ping", from_start=True, retries=0, ordered=True, lanes=1)
    async def late(event: Event[Replied]):
        seen.append(event.thread)

    async with handloom.serve(pair):
        for thread in ("gone", "lost"):
            await client.run(pair, "x" * 100_000, thread_id=thread)
    # An erasure that has got as far as the large values, and a loss with no erasure.
    await client.erase("gone")
    await client.bus.js.api(f"STREAM.PURGE.{client.bus.blobs.stream}")
    await listen(events)
    await caught_up(client, "late")
    assert ([note.thread for note in await client.bus.parked.all()], seen) == (["lost"], [])


async def test_an_event_that_never_finishes_is_parked_and_frees_its_lane(run, client, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "0.3")
    monkeypatch.setenv("HANDLOOM_DRAIN", "0")
    events, begun = Subscriptions(), []

    @events.on("stuck", from_start=True, ordered=True, lanes=1, retries=0)
    async def stuck(event: Event[RunEnded]):
        begun.append(event.thread)
        if event.thread == "poison":
            await asyncio.Event().wait()

    await run(pair, thread_id="poison")
    await run(pair, thread_id="next")
    while "next" not in begun:
        count = len(begun)
        async with FastStream(events):
            await until(lambda count=count: len(begun) > count)
    [note] = await client.parked()
    assert (note.thread, "never finished" in note.reason) == ("poison", True)
    assert 1 < begun.count("poison") <= 4


async def test_a_subscriber_catches_up_after_losing_its_server(run, nats_url, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    async with Relay(nats_url) as relay:
        events, seen = Subscriptions(relay.url), set()

        @events.on("remote", ordered=True)
        async def remote(event: Event[RunEnded]):
            seen.add(event.thread)

        async def is_unhealthy():
            return not await events.ping(1)

        async with FastStream(events):
            relay.cut()
            await until(is_unhealthy)
            await run(pair, thread_id="unheard")
            relay.mend()
            assert await until(lambda: seen) == {"unheard"}
