"""Starts a run for each tick of an app's schedules. Every replica does so, and none leads.

A tick is first claimed, by a compare-and-set that names its thread. Whoever then sees the claim
starts the run, which counts once. So a replica may die at any point.
"""

import logging
from collections.abc import Sequence
from functools import partial

from handloom.bus.schedules import ScheduleStore
from handloom.client.schedules import new_tick, start
from handloom.core.ticks import LATE, declared, due_tick, next_tick
from handloom.engine.engine import Engine
from handloom.errors import UsageError
from handloom.teams.app import App
from handloom_contracts.schedules import ScheduleState, Tick

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, engine: Engine, app: App, release: str | None) -> None:
        self._engine, self._clock, self._store = engine, engine.bus.clock, ScheduleStore(engine.bus)
        self._app, self._release = app.name, release
        self._specs = {schedule.name: schedule.spec for schedule in app.schedules}
        self._has_declared = False
        # With no schedules, all that it may have to do is to remove those of another release.
        self.period = 1.0 if self._specs else 10.0

    async def look(self) -> list[ScheduleState]:
        """Starts what is due. Call it only while this release is the current one."""
        states = await self._store.all(self._app)
        ours = {s.name for s in states if s.release == self._release}
        foreign = any(not s.removed and s.name not in ours for s in states)
        # Replicas of one release that disagree would otherwise undo each other without end.
        if foreign or not self._has_declared or not ours.issuperset(self._specs):
            await self._declare(states)
            states = await self._store.all(self._app)
        return [await self._catch_up(s) for s in states if s.name in self._specs and not s.removed]

    async def _declare(self, states: Sequence[ScheduleState]) -> None:
        for name, spec in self._specs.items():
            change = partial(
                declared, spec=spec, app=self._app, release=self._release, now=self._clock.now()
            )
            await self._store.change(self._app, name, change)
        for state in states:
            if state.name not in self._specs:
                await self._store.update(state, removed=True, release=self._release)
        self._has_declared = True

    async def _catch_up(self, state: ScheduleState) -> ScheduleState:
        now = self._clock.now()
        while True:
            if state.starting and state.last:
                before, state = state, await self._start(state, state.last)
                # A run that is refused is tried again until the next tick takes its place.
                if state.starting and (state.last != before.last or not state.problem):
                    continue
            if not (first := next_tick(state)) or first > now:
                return state
            if not (time := due_tick(state, now)):
                state = await self._store.swap(state, handled_until=now - LATE)
            elif state.overlap == "allow" or not (busy := await self._open_thread(state)):
                tick = new_tick(state, time)
                state = await self._store.swap(
                    state, handled_until=time, last=tick, starting=True, problem=""
                )
            elif state.overlap == "skip":
                logger.warning("Schedule %s skips %s, as %r is still open.", state.name, time, busy)
                state = await self._store.swap(state, handled_until=time, skipped=state.skipped + 1)
            else:
                return state

    async def _start(self, state: ScheduleState, tick: Tick) -> ScheduleState:
        try:
            await start(self._engine, state, tick)
        except UsageError as error:
            if str(error) != state.problem:
                logger.error("Schedule %s cannot start its run. %s", state.name, error)
            return await self._store.swap(state, problem=str(error))
        return await self._store.swap(state, starting=False, problem="")

    async def _open_thread(self, state: ScheduleState) -> str | None:
        """The thread of the schedule's last run, if that run has not ended."""
        for tick in filter(None, (state.last, state.last_by_hand)):
            thread = await self._engine.open(tick.thread_id).sync()
            if thread.run or thread.queue:
                return tick.thread_id
        return None
