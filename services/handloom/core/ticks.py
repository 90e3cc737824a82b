"""When a schedule is due, and which of its ticks get a run."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from handloom_contracts.schedules import ScheduleSpec, ScheduleState

LATE = timedelta(minutes=1)
"""A tick that is taken up later than this counts as missed."""
MAX_MISSED = 100


def ticks_after(spec: ScheduleSpec, time: datetime) -> Iterator[datetime]:
    """In UTC, and in order."""
    for local in CronSim(spec.cron, time.astimezone(ZoneInfo(spec.timezone))):
        # In the hour that comes twice, the library can give a time from its first pass.
        if (tick := local.astimezone(UTC)) > time:
            yield (time := tick)


def next_tick(state: ScheduleState) -> datetime | None:
    is_off = state.paused or state.removed
    return None if is_off else next(ticks_after(state, state.handled_until), None)


def due_tick(state: ScheduleState, now: datetime) -> datetime | None:
    """The oldest tick that should have a run by now, after the rule for missed ticks."""
    if not (first := next_tick(state)) or first > now:
        return None
    if first > now - LATE:
        return first
    if state.missed == "all":
        return _latest(state, now, MAX_MISSED)[0]
    recent = _between(state, now - LATE, now)
    if not recent and state.missed == "latest":
        recent = _latest(state, now, 1)
    return recent[0] if recent else None


def declared(
    old: ScheduleState | None, spec: ScheduleSpec, app: str, release: str | None, now: datetime
) -> ScheduleState:
    """The schedule once a release has declared it. New times count only from now."""
    kept = dict(old) if old else {}
    if not old or old.removed or (old.cron, old.timezone) != (spec.cron, spec.timezone):
        kept["handled_until"] = max(now, old.handled_until) if old else now
    return ScheduleState(**kept | dict(spec) | {"app": app, "release": release, "removed": False})


def _latest(state: ScheduleState, now: datetime, count: int) -> list[datetime]:
    """The last unhandled ticks. It looks back only as far as it must, however long the outage."""
    span = LATE
    while True:
        since = max(now - span, state.handled_until)
        found = _between(state, since, now)
        if len(found) >= count or since == state.handled_until:
            return found[-count:]
        span *= 2


def _between(spec: ScheduleSpec, since: datetime, until: datetime) -> list[datetime]:
    return list(takewhile(lambda tick: tick <= until, ticks_after(spec, since)))
