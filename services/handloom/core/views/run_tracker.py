"""Picks one run out of a thread's events."""

from handloom.errors import NotFoundError
from handloom_contracts import facts
from handloom_contracts.events import Event


class RunTracker:
    """One run's events as they come, and whether it has come to rest."""

    def __init__(self, run_id: str | None) -> None:
        self.run_id, self._latest = run_id, run_id is None
        self.runs: dict[str, list[Event[facts.Fact]]] = {}
        self.ended: facts.RunEnded | None = None
        self.paused = False

    def take(self, event: Event[facts.Fact]) -> bool:
        """Whether the event is the run's."""
        fact = event.data
        if isinstance(fact, facts.Erased):
            raise NotFoundError(f"Thread {event.thread!r} was erased.")
        self.paused = isinstance(fact, facts.RunPaused)
        events = self.runs.setdefault(event.run, [])
        # A background request is settled under the id of its run, which may be long over.
        is_late = self.ended and isinstance(fact, facts.Answered | facts.Withdrawn)
        if is_late and event.run == self.run_id:
            return False
        events.append(event)
        # A message that steers a run has that run's result.
        steers = isinstance(fact, facts.Steered) and fact.request == self.run_id
        if steers or (self._latest and isinstance(fact, facts.RunRequested | facts.RetryRequested)):
            self.run_id, self.ended = event.run, None
        if isinstance(fact, facts.Steered):
            self.runs[event.run] += self.runs.pop(fact.request, [])
        if event.run == self.run_id and isinstance(fact, facts.RunEnded | facts.RetryRequested):
            self.ended = fact if isinstance(fact, facts.RunEnded) else None
        return event.run == self.run_id

    def settle_on_run(self) -> None:
        self._latest = False
