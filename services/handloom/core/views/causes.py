"""Which member made a team fail, or end incomplete."""

from typing import NamedTuple

from handloom.core.tasks import parent_path
from handloom.core.views.status import RETRYABLE
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.topology import TeamSpec, walk


class Cause(NamedTuple):
    task: str = ""
    """The member's task path, at any depth. Empty if the team ended for a reason of its own."""
    limit: int = 0
    """How many turns or steps were taken, if that limit is the reason."""


class Causes:
    """A team ends with the reason and detail of the member that ended it.

    The members that it then halts repeat both, so the first to give them is the cause.
    """

    def __init__(self) -> None:
        self._first: dict[tuple[str, str, str], Cause] = {}
        """By the team's task path, the reason and the detail."""
        self._max_steps: dict[str, int] = {}
        self._teams: dict[str, TeamSpec] = {}
        """These two are by the run's id."""

    def take(self, event: Event[facts.Fact]) -> None:
        if type(event.data) not in _RELEVANT:
            return
        task, above = event.task, parent_path(event.task)
        match fact := event.data:
            case facts.RunRequested():
                self._max_steps[event.run], self._teams[event.run] = fact.max_steps, fact.team
            case facts.RetryRequested() if fact.max_steps:
                self._max_steps[event.run] = fact.max_steps
            case facts.Halted():
                self._first.setdefault((task, fact.reason, fact.detail), Cause())
            case facts.Failed():
                self._first.setdefault((above, fact.reason, fact.detail), Cause(task))
            case facts.TeamEnded() if fact.status in RETRYABLE:
                cause, limit = self._of(event.run, task, fact)
                self._first.setdefault(
                    (above, fact.reason, fact.detail), Cause(cause or task, limit)
                )
        if isinstance(fact, facts.RunStarted | facts.RetryRequested):
            self._first = {}

    def of(self, end: Event[facts.TeamEnded]) -> Cause:
        return self._of(end.run, end.task, end.data) if end.data.status in RETRYABLE else Cause()

    def _of(self, run: str, team: str, end: facts.TeamEnded) -> Cause:
        if end.reason == "max_steps":
            return Cause(limit=self._max_steps.get(run, 0))
        if cause := self._first.get((team, end.reason, end.detail)):
            return cause
        if end.reason not in ("max_turns", "max_rounds") or run not in self._teams:
            return Cause()
        # A limit is given in rounds, and some patterns take more than one turn for each.
        name = team.rpartition("/")[2].partition("#")[0]
        specs = (spec for spec in walk(self._teams[run]) if isinstance(spec, TeamSpec))
        turns = next((spec.pattern.turns_per_round for spec in specs if spec.name == name), 1)
        return Cause(limit=end.turns // turns)


# Most events are none of these, and looking a class up is faster than matching it.
_RELEVANT = {
    facts.RunRequested,
    facts.RunStarted,
    facts.RetryRequested,
    facts.Halted,
    facts.Failed,
    facts.TeamEnded,
}
