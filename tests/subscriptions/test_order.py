import asyncio
import random
from collections import defaultdict
from itertools import groupby

from handloom import Event, Subscriptions
from tests.subscriptions.common import caught_up, pair, python
from tests.support.waiting import events_of, until

REPLICA = """
    import asyncio, os
    from faststream import FastStream
    from handloom import Event, Subscriptions

    events = Subscriptions()

    @events.on("ledger", ordered=True, from_start=True)
    async def record(event: Event):
        if (event.thread, event.position) == ("t3", 3):
            os._exit(9)
        with open("ledger", "a") as ledger:
            print(event.thread, event.position, file=ledger)

    asyncio.run(FastStream(events).run())
"""


async def some_threads(run, client, count):
    await run(pair, thread_id="t0")
    await asyncio.gather(*(run(pair, thread_id=f"t{n}") for n in range(1, count)))
    return {
        f"t{n}": [event.position for event in await events_of(client, f"t{n}")]
        for n in range(count)
    }


async def test_replicas_share_threads_in_order_through_failures(listen, run, client):
    expected = await some_threads(run, client, 20)
    done, by_replica, busy, widest = defaultdict(list), defaultdict(int), set(), 0
    chance, failed, go = random.Random(7), set(), asyncio.Event()

    def replica(number):
        events = Subscriptions()

        @events.on("ledger", ordered=True, from_start=True, backoff=0.01)
        async def record(event: Event):
            nonlocal widest
            await go.wait()
            busy.add(event.id)
            widest = max(widest, len(busy))
            await asyncio.sleep(chance.random() / 100)
            busy.remove(event.id)
            if event.position == 2 and event.id not in failed:
                failed.add(event.id)
                raise ConnectionError
            done[event.thread].append(event.position)
            by_replica[number] += 1

        return events

    await listen(replica(0))
    await listen(replica(1))
    go.set()
    await caught_up(client, "ledger")
    assert done == expected
    assert (len(failed), len(by_replica)) == (20, 2)
    assert 1 < widest <= 8


async def test_order_survives_a_crash(listen, run, client, processes, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    expected = await some_threads(run, client, 10)
    doomed = python(processes, processes.write(REPLICA, "replica.py"))
    assert await until(doomed.poll) == 9

    events, ledger = Subscriptions(), processes.folder / "ledger"

    @events.on("ledger", ordered=True)
    async def record(event: Event):
        with ledger.open("a") as file:
            print(event.thread, event.position, file=file)

    await listen(events)
    await caught_up(client, "ledger")
    done = defaultdict(list)
    for thread, position in map(str.split, ledger.read_text().splitlines()):
        done[thread].append(int(position))
    # An event whose acknowledgement died with the process is repeated, but in its place.
    assert {thread: [p for p, _ in groupby(each)] for thread, each in done.items()} == expected
