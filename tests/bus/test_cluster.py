"""The guards of a batch that spans threads also hold when the stream has three replicas."""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack

from handloom.bus.bus import open_bus
from handloom.bus.jetstream import EXPECTED
from handloom.settings import Settings
from tests.support.cluster import Cluster

THREADS = [f"t{number}" for number in range(40)]


async def test_racing_batches_never_fork_a_thread(tmp_path):
    async def race(bus, chance):
        won = []
        for _ in range(25):
            threads = chance.sample(THREADS, chance.choice([3, 10, 20]))
            tails = await asyncio.gather(*map(bus.log.tail, threads))
            sent = (append(bus, *each) for each in zip(threads, tails, strict=True))
            won += filter(None, await asyncio.gather(*sent))
        return won

    def append(bus, thread, after):
        guard = {EXPECTED: str(after), f"{EXPECTED}-Subject": bus.subjects.event(thread)}
        subject = bus.subjects.event(thread, "a", "_", bus.nats.new_inbox()[7:])
        return bus.log.appender.send([(subject, f"{thread} {after}".encode())], guard)

    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(Cluster(tmp_path))
        settings = [Settings.read(nats_url=url) for url in cluster.urls]
        buses = [await stack.enter_async_context(open_bus(s, wait=60)) for s in settings]
        won = await asyncio.gather(*(race(bus, random.Random(n)) for n, bus in enumerate(buses)))
        last, stored, bus = Counter(), [], buses[0]
        while len(stored) < (await bus.log.extent()).messages:
            stored = [each async for each in bus.js.scan(bus.log.stream, bus.subjects.event(None))]

    for each in stored:
        thread, after = each.body.decode().split()
        assert int(after) == last[thread]
        last[thread] = each.sequence
    acknowledged = [sequence for sequences in won for sequence in sequences]
    assert len(stored) >= len(acknowledged) == len(set(acknowledged)) > 100
