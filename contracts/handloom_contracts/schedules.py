"""A schedule, as it is declared and as it stands."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from handloom_contracts.requests import Labels, UserId
from handloom_contracts.values import Value

Overlap = Literal["skip", "wait", "allow"]
Missed = Literal["latest", "all", "skip"]


class ScheduleSpec(Value):
    name: str
    team: str
    cron: str
    timezone: str
    task: JsonValue
    overlap: Overlap
    missed: Missed
    config: dict[str, JsonValue] = {}
    user: UserId | None = None
    labels: Labels = {}


class Tick(Value):
    """A time at which a schedule was due, and the thread of its run."""

    time: datetime
    thread_id: str


class ScheduleState(ScheduleSpec):
    app: str
    release: str | None = None
    """The release that declared it."""
    removed: bool = False
    """The current release does not declare it. It is kept, so that a rollback finds it paused."""
    paused: bool = False
    handled_until: datetime
    """No tick up to this time will get another run."""
    last: Tick | None = None
    starting: bool = False
    """`last` has been claimed, and its run may not be stored yet."""
    last_by_hand: Tick | None = None
    skipped: int = 0
    """How many ticks had no run because an earlier run was still open."""
    problem: str = ""
    """Why the run of `last` could not be started."""


class ScheduleStatus(ScheduleState):
    next: datetime | None
    """Its next tick. None if it is paused."""
