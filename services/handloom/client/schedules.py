"""Lists, pauses and resumes schedules, and starts their runs."""

import secrets
from datetime import datetime

from handloom.bus.bus import Bus
from handloom.bus.schedules import ScheduleStore
from handloom.client.starting import submit
from handloom.core.ticks import next_tick
from handloom.engine.engine import Engine
from handloom.errors import NotFoundError, UsageError
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.schedules import ScheduleState, ScheduleStatus, Tick


async def statuses(bus: Bus) -> list[ScheduleStatus]:
    return [_status(state) for state in await ScheduleStore(bus).all() if not state.removed]


async def pause(bus: Bus, name: str, app: str | None) -> ScheduleStatus:
    return _status(await ScheduleStore(bus).update(await _find(bus, name, app), paused=True))


async def resume(bus: Bus, name: str, app: str | None) -> ScheduleStatus:
    state = await _find(bus, name, app)
    while state.paused:
        until = max(bus.clock.now(), state.handled_until)
        state = await ScheduleStore(bus).swap(state, paused=False, handled_until=until)
    return _status(state)


async def run_now(engine: Engine, name: str, app: str | None) -> Started:
    state = await _find(engine.bus, name, app)
    tick = new_tick(state, engine.bus.clock.now())
    started = await start(engine, state, tick)
    await ScheduleStore(engine.bus).update(state, last_by_hand=tick)
    return started


def new_tick(state: ScheduleState, time: datetime) -> Tick:
    """Its thread's id cannot be guessed, or a user could take that thread first and read it."""
    return Tick(time=time, thread_id=f"{state.name}-{time:%Y%m%dT%H%M%SZ}-{secrets.token_hex(6)}")


async def start(engine: Engine, state: ScheduleState, tick: Tick) -> Started:
    """However many processes start one tick, it has one run."""
    request = StartRequest(
        team=state.team,
        task=state.task,
        thread_id=tick.thread_id,
        request_id=tick.thread_id.rpartition("-")[2],
        config=state.config | {"scheduled_for": tick.time.isoformat()},
        user=state.user,
        labels=state.labels | {"schedule": state.name},
    )
    return await submit(engine, request, None)


async def _find(bus: Bus, name: str, app: str | None) -> ScheduleState:
    known = [state for state in await ScheduleStore(bus).all() if not state.removed]
    found = [state for state in known if state.name == name and app in (None, state.app)]
    if not found:
        names = ", ".join(f"{state.name} of {state.app}" for state in known) or "none"
        raise NotFoundError(
            f"There is no schedule {name!r:.80} (deployed: {names}). Declare it in the team's "
            "file, and start that with `handloom serve FILE`."
        )
    if len(found) > 1:
        apps = ", ".join(state.app for state in found)
        raise UsageError(f"Several apps have a schedule {name!r}: {apps}. Say which app.")
    return found[0]


def _status(state: ScheduleState) -> ScheduleStatus:
    return ScheduleStatus(**dict(state), next=next_tick(state))
