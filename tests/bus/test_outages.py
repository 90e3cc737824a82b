"""What an outage or a replica that lags must not be mistaken for."""

import asyncio
from contextlib import AsyncExitStack

import uvloop

import handloom
from handloom import Agent, node, tool
from handloom.bus import log
from handloom.bus.jetstream import JetStream
from handloom.bus.server.connection import connect
from handloom.settings import Settings
from handloom.testing import Call
from handloom_contracts.facts import Asked, Suspected, ToolStarted
from tests.support.relay import Relay
from tests.support.waiting import events_of, until


async def test_a_redelivery_takes_nothing_from_a_worker_that_is_alive(
    client, serve, provider, monkeypatch
):
    monkeypatch.setenv("HANDLOOM_LEASE", "3")
    provider.script = {"clerk": [Call("mail"), "Done."]}
    sent, go = [], asyncio.Event()

    @tool
    async def mail() -> None:
        sent.append(1)
        await go.wait()

    team = Agent("clerk", "gpt-6-luna", tools=[mail])
    holder = await serve(team)
    await client.start(team, "Go.", thread_id="t")
    await until(lambda: sent)
    await serve(team)
    queue, js = holder.queues[0], client.bus.js
    await queue.stop()

    async def deliveries():
        info = await js.api(f"CONSUMER.INFO.{queue.stream}.{queue.name}")
        return info["delivered"]["consumer_seq"]

    # To the server, this is what an outage that outlasts the lease comes to.
    [ack_subject] = [each for each in queue._leases.held if queue.name in each]
    while await deliveries() < 6:
        await js.nats.publish(ack_subject, b"-NAK")
        await asyncio.sleep(0.05)
    go.set()

    assert (await client.result("t")).output == "Done."
    events = await events_of(client, "t", ToolStarted, Suspected, Asked)
    assert [type(event.data) for event in events] == [ToolStarted]


async def test_an_item_that_reads_do_not_show_yet_is_not_acknowledged(client, serve, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "0.5")
    monkeypatch.setattr(log, "_LAG_WAITS", ())
    team = node(name="solo")(lambda ctx: "Done.")
    worker = await serve(team)
    await worker.queues[0].stop()
    await client.start(team, "Go.", thread_id="t")
    await until(lambda: client.bus.log.tail("t", 2))

    blind = []

    def hide(name, nothing):
        method = getattr(JetStream, name)

        async def read(self, stream, *query):
            if self is client.bus.js or stream != client.bus.log.stream or len(blind) == 6:
                return await method(self, stream, *query)
            blind.append(name)
            return nothing

        monkeypatch.setattr(JetStream, name, read)

    for name, nothing in {"last": None, "peek": None, "page": ([], False)}.items():
        hide(name, nothing)
    await serve(team)
    assert (await asyncio.wait_for(client.result("t"), 30)).output == "Done."
    assert len(blind) == 6
    assert set(blind) == {"last", "peek", "page"}


async def test_a_leader_that_lags_does_not_empty_a_thread(run, client, monkeypatch):
    await run(node(name="solo")(lambda ctx: "Done."), thread_id="t")
    thread, js = client.engine.open("t"), client.bus.js
    state, last, stale = await thread.sync(), js.last, [{"seq": 1}] * 3

    async def lagging(*where):
        return stale.pop() if stale else await last(*where)

    monkeypatch.setattr(js, "last", lagging)
    assert await thread.sync() is state


async def test_a_large_value_is_read_past_a_replica_that_lags(client, monkeypatch):
    blobs, body = client.bus.blobs, bytes(range(256)) * 5000
    digest = await blobs.put("t", body)

    async def behind(*_):
        return [], False

    monkeypatch.setattr(client.bus.js, "page", behind)
    assert await blobs.get("t", digest) == body


async def test_a_chunk_sent_again_after_a_long_outage_is_stored_once(client, nats_url):
    js, stream = client.bus.js, client.bus.blobs.stream
    config = (await js.api(f"STREAM.INFO.{stream}"))["config"]
    await js.api(f"STREAM.UPDATE.{stream}", config | {"duplicate_window": 100_000_000})
    body = bytes(range(256)) * 5000
    async with Relay(nats_url) as relay, handloom.connect(relay.url) as far:
        relay.cut_at_reply = b'"seq":2}'
        digest = await far.bus.blobs.put("t", body)
        assert relay.cut_at_reply is None
    assert await client.bus.blobs.get("t", digest) == body


async def test_an_outage_is_reported_once_however_many_calls_wait(client, nats_url, caplog):
    async with Relay(nats_url) as relay, handloom.connect(relay.url) as far:
        relay.cut()
        await until(lambda: not far.bus.nats.is_connected)
        tails = asyncio.gather(*(far.bus.log.tail(f"t{number}") for number in range(50)))
        await until(lambda: "NATS is unavailable" in caplog.text)
        relay.mend()
        await tails
    assert caplog.text.count("NATS is unavailable") == 1
    assert len(caplog.records) < 4


def test_a_write_to_a_socket_that_has_just_broken_is_only_lost(tenant):
    async def break_and_write():
        async with handloom.connect() as client:
            nats = client.bus.nats
            await nats.flush()
            # The first write to a broken socket ends this task, and later ones go straight out.
            nats._flusher_task.cancel()
            await asyncio.wait([nats._flusher_task])
            nats._transport._io_writer.transport.abort()
            await nats.publish("nobody", b"")
            return await client.bus.log.tail("t")

    # Services run on uvloop, whose sockets raise where those of asyncio do not.
    assert uvloop.run(break_and_write()) == 0


async def test_a_server_that_has_stopped_reading_is_left_for_another(client, nats_url):
    async with Relay(nats_url) as relay, handloom.connect(relay.url) as far:
        nats = far.bus.nats
        for writer in relay._writers:
            writer.transport.pause_reading()
        nats._transport.write(b"PING\r\n" * 5_000_000)
        await nats.force_reconnect()
        await until(lambda: nats.is_connected, 10)


async def test_deliveries_that_no_worker_began_do_not_make_steps_run_alone(client, serve):
    both = asyncio.Barrier(2)

    @node
    async def meet(ctx):
        await both.wait()

    queue = (await serve(meet)).queues[0]
    await queue.stop()
    for thread in "ab":
        await client.start(meet, "Go.", thread_id=thread)
    lost = await client.bus.nats.jetstream().pull_subscribe_bind(queue.name, queue.stream)
    for _ in range(3):
        for message in [(await lost.fetch(1, 30))[0] for _ in "ab"]:
            await message.nak()

    await serve(meet)
    for thread in "ab":
        assert (await asyncio.wait_for(client.result(thread), 30)).status == "completed"
        assert len(await events_of(client, thread, Suspected)) == 1


async def test_a_closed_connection_stops_reconnecting_even_if_its_cancel_is_lost(client, nats_url):
    async with AsyncExitStack() as stack:
        async with Relay(nats_url) as relay:
            nats = (await stack.enter_async_context(handloom.connect(relay.url))).bus.nats
        reconnecting = await until(lambda: [nats._reconnection_task] * nats.is_reconnecting)
        nats._reconnection_task = None
    await until(reconnecting[0].done, 10)


async def test_a_service_that_starts_as_its_server_hangs_up_tries_again(nats_url, caplog):
    async with Relay(nats_url) as relay:
        relay.cut()
        connecting = asyncio.create_task(connect(Settings.read(nats_url=relay.url), wait=60))
        await until(lambda: "Cannot reach NATS" in caplog.text)
        relay.mend()
        await (await connecting).close()
