"""Compare-and-append under races and outages."""

import asyncio
import base64

import pytest

import handloom
from handloom import Graph, RoundRobin, Send, UnavailableError, UsageError, node
from handloom.bus.jetstream import EXPECTED, RefusedError
from handloom.bus.server.connection import connect
from handloom.core.fold import fold
from handloom.settings import Settings
from handloom_contracts.facts import Replied, RunEnded
from tests.support.relay import Relay
from tests.support.waiting import events_of, until


def counter(name, calls):
    @node(name=name)
    async def count(ctx):
        calls.append(ctx.idempotency_key)
        return f"{name} {len(ctx.messages)}"

    return count


def wide(calls, width):
    split, work = node(name="split")(lambda ctx: None), counter("work", calls)
    graph = Graph("wide", [split, work])
    return graph.route(split, lambda ctx: [Send(work, n) for n in range(width)], [work])


async def test_a_hop_between_functions_is_one_append(run, client):
    team = RoundRobin("ring", [counter(name, []) for name in "abc"], max_turns=6)
    events = await events_of(client, (await run(team)).thread_id)
    assert [(e.data.type, e.to) for e in events] == [
        ("run_requested", "_control~ring"),
        ("run_started", "ring~a"),
        *(("replied", f"ring~{name}") for name in "bcabc"),
        ("replied", None),
        ("run_ended", None),
    ]


async def test_racing_replicas_keep_their_finished_work(client, serve):
    calls = []
    team = wide(calls, 300)
    for _ in range(4):
        await serve(team)
    result = await client.run(team, "Go.")

    events = await events_of(client, result.thread_id)
    assert len(set(calls)) == len(calls) == len(result.outputs["work"]) == 300
    assert [event.position for event in events] == list(range(1, len(events) + 1))
    assert await client.bus.log.tail(result.thread_id) == len(events)
    assert fold(events).run is None


@pytest.mark.parametrize(("width", "lost"), [(1, b'"seq":5'), (20, b'"count":')])
async def test_an_append_whose_answer_is_lost_is_stored_once(client, nats_url, width, lost):
    calls = []
    team = wide(calls, width)
    async with Relay(nats_url) as relay, handloom.serve(team, url=relay.url):
        relay.cut_at_reply = lost
        result = await client.run(team, "Go.")
        assert relay.cut_at_reply is None

    assert len(set(calls)) == len(calls) == width
    assert len(await events_of(client, result.thread_id, Replied)) == width + 1


async def test_a_worker_is_not_ready_while_cut_off_and_then_goes_on(client, nats_url):
    team = counter("solo", [])
    async with Relay(nats_url) as relay, handloom.serve(team, url=relay.url) as worker:
        assert worker.ready
        relay.cut()
        await until(lambda: not worker.ready)
        started = await client.start(team, "Go.")
        relay.mend()
        assert (await client.result(started.thread_id)).status == "completed"
        await until(lambda: worker.ready)


async def test_a_deleted_consumer_comes_back_and_repeats_no_work(run, client):
    calls = []
    team = counter("solo", calls)
    await run(team, thread_id="t")
    release = (await client.team("solo")).release
    await client.bus.js.api(f"CONSUMER.DELETE.{client.bus.log.stream}.solo~solo~{release}")
    assert (await run(team, thread_id="t")).status == "completed"
    assert (len(calls), len(await events_of(client, "t", RunEnded))) == (2, 2)


async def test_a_full_store_refuses_clearly_and_goes_on_when_there_is_room(client, serve):
    team = RoundRobin("ring", [counter(name, []) for name in "ab"], max_turns=30)
    await serve(team)
    js, stream = client.bus.js, client.bus.log.stream
    config = (await js.api(f"STREAM.INFO.{stream}"))["config"]
    await js.api(f"STREAM.UPDATE.{stream}", config | {"max_bytes": 8000})
    await client.start(team, "Go.", thread_id="caught")

    async def full():
        return (await js.api(f"STREAM.INFO.{stream}"))["state"]["bytes"] > 7000

    await until(full)
    with pytest.raises(UnavailableError, match="store is full"):
        await client.start(team, "Go.")
    # A service that starts now must leave the operator's limit as it is.
    await serve(team)
    assert (await js.api(f"STREAM.INFO.{stream}"))["config"]["max_bytes"] == 8000

    await js.api(f"STREAM.UPDATE.{stream}", config)
    assert (await client.result("caught")).rounds == 30


async def test_the_log_cannot_be_purged(client):
    with pytest.raises(RefusedError, match="not permitted"):
        await client.bus.js.api(f"STREAM.PURGE.{client.bus.log.stream}")


async def test_a_standard_client_reads_a_large_value(run, client):
    result = await run(counter("solo", []), "x" * 1_500_000, thread_id="a.b")
    store = await client.bus.nats.jetstream().object_store(client.bus.blobs.bucket)
    [info] = await store.list()
    assert info.name.startswith("a%2Eb/")
    assert (await store.get(info.name)).data.count(b"x") > len(result.messages[0].text) == 1_500_000


async def test_a_refused_credential_is_named_and_not_shown(nats_url):
    url = f"nats://wrong-token-0123456789@{nats_url.rpartition('@')[2]}"
    with pytest.raises(UsageError, match="refused the connection") as refusal:
        await asyncio.wait_for(connect(Settings.read(nats_url=url)), 30)
    assert "wrong-token" not in str(refusal.value)


@pytest.mark.malformed_events
async def test_appends_of_many_threads_share_a_batch_and_keep_their_own_guards(client):
    log, subjects = client.bus.log, client.bus.subjects

    def append(thread, after, count=1):
        guard = {EXPECTED: str(after), f"{EXPECTED}-Subject": subjects.event(thread)}
        return log.appender.send([(subjects.event(thread, "a", "_", "_"), b"{}")] * count, guard)

    threads = [f"t{number}" for number in range(20)]
    first = await asyncio.gather(*(append(thread, 0, 2) for thread in threads))
    assert first == [await log.tail(thread) for thread in threads] == list(range(2, 41, 2))
    last = await client.bus.js.last(log.stream, subjects.event("t19"))
    assert b"Nats-Batch-Sequence: 40" in base64.b64decode(last["hdrs"])

    first[7] -= 1
    second = await asyncio.gather(*map(append, threads, first))
    assert [number for number, sequence in enumerate(second) if not sequence] == [7]
    assert (await log.extent()).messages == 59
