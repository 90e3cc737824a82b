"""What waiting costs, at full size. It is `make scale-waits`, and takes several minutes."""

import asyncio
import os
import re
from datetime import timedelta
from pathlib import Path

import pytest

from handloom_contracts.facts import RunEnded, RunPaused
from tests.support.waiting import until

RUNS = int(os.environ.get("WAITING_RUNS", "100000"))
TIMERS = RUNS // 10
TEAM = """
from handloom import Wait

team = Wait("parcel", timeout=30 * 86400)
"""
# Checking every event against the schemas would take longer than the tests.
pytestmark = [pytest.mark.malformed_events, pytest.mark.timeout(3600)]


def megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024


class Tally:
    """The threads that have an event of one type."""

    def __init__(self, bus, fact):
        self.bus, self.subject = bus, bus.subjects.event(None, fact.type)
        self.bodies, self.read = {}, 0

    async def reaches(self, count):
        async def reached():
            async for each in self.bus.js.scan(self.bus.log.stream, self.subject, self.read):
                self.bodies[each.subject], self.read = b"wait_timeout" in each.body, each.sequence
            return len(self.bodies) >= count or await asyncio.sleep(0.2)

        await until(reached, seconds=900)


async def start(client, paused, total):
    """In batches, so that the worker's memory shows what waits and not what is queued."""
    while (done := len(paused.bodies)) < total:
        batch = range(done, min(done + 500, total))
        await asyncio.gather(*(client.start("parcel", "Go.", thread_id=f"t{n}") for n in batch))
        await paused.reaches(batch.stop)


async def test_waiting_runs_cost_a_worker_no_memory(client, processes):
    processes.write(TEAM)
    # The cache of recent threads is bounded, and this lets it fill before the first measurement.
    worker = await processes.serve("team.py", HANDLOOM_CACHE_MB="8")
    paused = Tally(client.bus, RunPaused)
    await start(client, paused, RUNS // 10)
    few = megabytes(worker)
    for tenths in range(2, 11):
        await start(client, paused, total := RUNS * tenths // 10)
        print(f"{total} waiting runs: {megabytes(worker):.0f} MB, from {few:.0f}", flush=True)
    assert megabytes(worker) - few < 10
    await client.signal("t0", "parcel")
    assert (await client.result("t0")).status == "completed"


async def test_timers_that_fall_due_together_all_fire(client, processes):
    """Each wait is given what is left until one moment, so all end at about that moment."""
    due = client.bus.clock.now() + timedelta(seconds=20 + TIMERS / 60)
    processes.write(
        f"""
        import time
        from handloom import Wait, wait_for

        class Until(Wait):
            def __getattribute__(self, name):
                if name != "tools":
                    return super().__getattribute__(name)
                left = max({due.timestamp()} - time.time(), 1)
                return {{"wait": wait_for("parcel", timeout=left, name="wait")}}

        team = Until("parcel")
        """
    )
    await processes.serve("team.py")
    await start(client, Tally(client.bus, RunPaused), TIMERS)
    ended = Tally(client.bus, RunEnded)
    await ended.reaches(0)
    assert not ended.bodies
    await asyncio.sleep((due - client.bus.clock.now()).total_seconds())
    await ended.reaches(TIMERS)
    assert all(ended.bodies.values())
    print(f"\n{TIMERS} timers fired within {(client.bus.clock.now() - due).total_seconds():.0f} s.")
