"""A task that a team is given at regular times."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, get_args
from zoneinfo import ZoneInfoNotFoundError

from cronsim import CronSimError
from pydantic import ValidationError
from pydantic_core import to_json

from handloom.core.ticks import ticks_after
from handloom.errors import UsageError, problems
from handloom.teams.member import Member
from handloom.user_code.options import checked_choice, checked_list, checked_name
from handloom.user_code.values import jsonable
from handloom_contracts.schedules import Missed, Overlap, ScheduleSpec

LARGEST = 64 << 10


class Schedule:
    """Gives `task` to `team` at each tick of `cron`, on a new thread.

    `overlap` says what a tick does while the last run is still open, and `missed` which of the
    ticks that passed in an outage get a run. By default the schedule has its team's name.
    """

    def __init__(
        self,
        team: Member,
        cron: str,
        *,
        task: Any,
        timezone: str = "UTC",
        name: str | None = None,
        overlap: Overlap = "skip",
        missed: Missed = "latest",
        config: Mapping[str, Any] | None = None,
        user: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(team, Member):
            raise UsageError(f"A Schedule takes a team, an Agent or a @node, not {team!r}.")
        self.team, self.name = team, checked_name(team.name if name is None else name)
        if task is None or (isinstance(task, str) and not task.strip()):
            raise self._error("the task is empty. Say what the team should do.")
        if (missed, overlap) == ("all", "skip"):
            raise self._error(
                "missed='all' needs overlap='wait' or 'allow', or it would skip them."
            )
        try:
            self.spec = ScheduleSpec(
                name=self.name,
                team=team.name,
                cron=cron,
                timezone=timezone,
                task=jsonable(task),
                overlap=checked_choice(self.name, "overlap", overlap, get_args(Overlap)),
                missed=checked_choice(self.name, "missed", missed, get_args(Missed)),
                config=jsonable(config or {}),
                user=user,
                labels=dict(labels or {}),
            )
        except ValidationError as error:
            raise self._error(problems(error)) from None
        if len(to_json(self.spec)) > LARGEST:
            raise self._error(f"its task and config are over {LARGEST >> 10} KiB. Shorten them.")
        self._check_times()

    def __repr__(self) -> str:
        return f"Schedule({self.name!r}, {self.spec.cron!r})"

    def _check_times(self) -> None:
        spec = self.spec
        try:
            first = next(ticks_after(spec, datetime.now(UTC)), None)
        except CronSimError as error:
            raise self._error(
                f"{spec.cron!r} is no cron expression ({error}). Give minute, hour, day, month and "
                "weekday, as in '0 2 * * *'."
            ) from None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise self._error(
                f"there is no time zone {spec.timezone!r}. Give one such as 'Europe/Paris'."
            ) from None
        if not first:
            raise self._error(f"{spec.cron!r} is never due. Correct its day or its month.")

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"Schedule {self.name!r}: {problem}")


def distinct_schedules(app: str, schedules: Iterable[Schedule]) -> list[Schedule]:
    named: dict[str, Schedule] = {}
    for schedule in checked_list(app, "schedules", schedules):
        if not isinstance(schedule, Schedule):
            raise UsageError(f"{schedule!r} is not a Schedule.")
        if named.setdefault(schedule.name, schedule) is not schedule:
            raise UsageError(
                f"App {app!r} has two schedules named {schedule.name!r}. Give each its own name=."
            )
    return list(named.values())


def schedules_in(variables: Iterable[object]) -> list[Schedule]:
    """Those of a team file: each is in a variable, or in a list that is."""
    values = (v for each in variables for v in (each if isinstance(each, list) else [each]))
    return [value for value in values if isinstance(value, Schedule)]
