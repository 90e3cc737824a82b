"""Three real replicas, killed at random across 50 ticks. It is `make test-schedules`."""

import asyncio
import random
from collections import Counter
from datetime import datetime, timedelta

from handloom_contracts.events import Event
from handloom_contracts.facts import RunEnded, RunRequested
from tests.support.waiting import until

TICKS = 50
TEAM = """
from handloom import Schedule, node

team = node(name="job")(lambda ctx: "done")
often = Schedule(team, "* * * * * *", task="Go.", overlap="allow", missed="all")
"""


async def stored(bus, fact):
    found = bus.js.scan_all(bus.log.stream, bus.subjects.event(None, fact.type))
    return [Event[fact].model_validate_json(each.body) async for each in found]


async def test_each_tick_has_exactly_one_run(client, processes):
    processes.write(TEAM)
    choose, bus = random.Random(18), client.bus
    replicas = [await processes.serve("team.py", HANDLOOM_LEASE="1") for _ in range(3)]
    end, kills = bus.clock.now() + timedelta(seconds=TICKS), 0
    while bus.clock.now() < end:
        await asyncio.sleep(choose.uniform(0, 2))
        victims = choose.sample(range(3), choose.choice([1, 1, 1, 2, 3]))
        for victim in victims:
            replicas[victim].kill()
        for victim in victims:
            replicas[victim] = await processes.serve("team.py", HANDLOOM_LEASE="1")
        kills += len(victims)

    async def caught_up():
        return (await client.schedules())[0].handled_until >= end

    async def all_ended():
        [state] = await client.schedules()
        ended, requested = await stored(bus, RunEnded), await stored(bus, RunRequested)
        return not state.starting and len(ended) == len(requested)

    await until(caught_up)
    await client.pause_schedule("job")
    await until(all_ended)
    requests = await stored(bus, RunRequested)
    runs = Counter(datetime.fromisoformat(e.data.config["scheduled_for"]) for e in requests)
    seconds = int((max(runs) - min(runs)).total_seconds())
    assert runs == {min(runs) + timedelta(seconds=n): 1 for n in range(seconds + 1)}
    assert len(runs) >= TICKS
    assert {event.data.status for event in await stored(bus, RunEnded)} == {"completed"}
    print(f"{len(runs)} ticks, {len(requests)} runs, {kills} kills")
