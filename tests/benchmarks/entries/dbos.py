"""DBOS on Postgres. A turn is a step, and only its result is stored."""

import asyncio
from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID

from tests.benchmarks import work


@DBOS.step()
def speak(speaker, previous):
    return work.reply(speaker, previous)


@DBOS.workflow()
def ring(task, turns):
    messages = [task]
    for turn in range(turns):
        messages.append(speak(work.RING[turn % len(work.RING)], messages[-1]))
    return messages[1:]


@DBOS.step()
async def square(item):
    return item * item


@DBOS.step()
async def merge(squares):
    return work.merge(squares)


@DBOS.workflow()
async def spread(width):
    # Concurrent steps cost far less than a queue of child workflows.
    return await merge(await asyncio.gather(*map(square, range(width))))


class Entry:
    async def relay(self, thread, task, turns):
        # An async workflow would change threads for each write to the database.
        with SetWorkflowID(thread):
            return await asyncio.to_thread(ring, task, turns)

    async def fan_out(self, thread, width):
        with SetWorkflowID(thread):
            return await spread(width)


@asynccontextmanager
async def start(database):
    DBOS(
        config={
            "name": "bench",
            "system_database_url": database,
            "db_engine_kwargs": {"pool_pre_ping": False},  # saves a round trip a step
            "enable_otlp": False,
            "log_level": "WARNING",
        }
    )
    await asyncio.to_thread(DBOS.launch)
    try:
        yield Entry()
    finally:
        DBOS.destroy()
