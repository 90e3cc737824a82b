"""Moves a test's time forward, and lets all that falls due on the way happen in order."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta

from handloom.bus.jetstream.clock import Clock
from handloom.client import connect
from handloom.core.decide import decide
from handloom.core.drafting import app_in_charge
from handloom.core.tasks import NodeTask
from handloom.core.thread import Thread
from handloom.core.ticks import next_tick
from handloom.engine.engine import Engine
from handloom.engine.thread_log import ThreadLog
from handloom.errors import UsageError
from handloom.teams.app import App
from handloom.worker.scheduler import Scheduler
from handloom_contracts.subjects import EventSubject

_FURTHEST = timedelta(days=36_500)


class TimeTravel:
    def __init__(self, engine: Engine, scheduler: Scheduler) -> None:
        self._engine, self._bus, self._scheduler = engine, engine.bus, scheduler
        self._logs: dict[str, ThreadLog] = {}
        self._read_until = 0
        self._stuck: set[tuple[str, int]] = set()
        """The threads whose steps were waited for in vain, each with its position then."""

    def now(self) -> datetime:
        return self._bus.clock.now()

    async def advance(self, duration: timedelta | float, patience: float) -> None:
        seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
        if not (isinstance(seconds, int | float) and 0 <= seconds <= _FURTHEST.total_seconds()):
            raise UsageError(f"Advance by a timedelta or by seconds, from 0 up, not {duration!r}.")
        await self._settle(patience)
        end = self.now() + timedelta(seconds=seconds)
        while True:
            looked = self.now()
            ticks = [next_tick(state) for state in await self._scheduler.look()]
            if await self._settle(patience):
                continue
            # A tick that has passed by now waits for an open run.
            coming = [tick for tick in ticks if tick and tick > looked]
            due = min([*coming, *(at for _, at in self._alarms())], default=None)
            if not due or due > end:
                break
            self._jump(due)
            for log in {log for log, at in self._alarms() if at <= due}:
                await log.append_owed(due)
            await self._settle(patience)
        self._jump(end)
        # The server's own clock has not moved, so each timer is set again for what is left of it.
        for log, at in self._alarms():
            await self._bus.timers.set(log.id, at, app_in_charge(log.state))

    def _jump(self, to: datetime) -> None:
        Clock.ahead += max(to - self.now(), timedelta())

    def _alarms(self) -> list[tuple[ThreadLog, datetime]]:
        return [(log, at) for log in self._logs.values() for at, _ in log.state.alarms]

    async def _settle(self, patience: float) -> bool:
        """Waits until no step is at work, or none has written for `patience` seconds.

        Says whether anything was written meanwhile.
        """
        began, last_news = self._read_until, time.monotonic()
        while True:
            if await self._read():
                last_news = time.monotonic()
            working = {
                (log.id, log.state.position) for log in self._logs.values() if _works(log.state)
            }
            if working <= self._stuck or time.monotonic() - last_news > patience:
                self._stuck = working
                return self._read_until != began
            await asyncio.sleep(0.005)

    async def _read(self) -> bool:
        """Catches up with every thread. Says whether any had news."""
        bus, changed = self._bus, set()
        async for stored in bus.js.scan(bus.log.stream, bus.subjects.event(None), self._read_until):
            self._read_until = stored.sequence
            changed.add(EventSubject.parse(stored.subject).thread)
        for thread_id in changed:
            await self._logs.setdefault(thread_id, self._engine.open(thread_id)).sync()
        return bool(changed)


def _works(thread: Thread) -> bool:
    tasks = thread.run.tasks.values() if thread.run else ()
    return bool(decide(thread)) or any(isinstance(t, NodeTask) and not t.suspended for t in tasks)


@asynccontextmanager
async def time_travel(app: App) -> AsyncIterator[TimeTravel]:
    """Its schedules fire only while time is being advanced. At the end, the time is real again."""
    async with connect() as client:
        scheduler = Scheduler(client.engine, app, None)
        await scheduler.look()
        try:
            yield TimeTravel(client.engine, scheduler)
        finally:
            Clock.ahead = timedelta()
