"""What the read model knows of one thread, and how each event changes it.

This agrees with `core.fold`, at a fraction of its cost, because it never looks inside a run.
"""

from dataclasses import dataclass, field
from datetime import datetime
from math import isfinite
from typing import Any, NamedTuple

from handloom.engine.reading import MalformedError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message, Usage
from handloom_contracts.queries import RunStatus, RunSummary, ThreadStatus, ThreadSummary

TITLE_LENGTH = 120
OUTPUT_LENGTH = 240

_NO_USAGE = Usage()
_METERED = {fact for fact in facts.FACTS.values() if issubclass(fact, facts.Metered)}


@dataclass(slots=True)
class Run:
    run_id: str
    number: int
    """The position of its request."""
    team: str
    app: str
    title: str
    trace_id: str | None
    created: datetime
    updated: datetime
    position: int
    status: RunStatus = "queued"
    stop_reason: str = ""
    output: str = ""
    usage: Usage = _NO_USAGE
    open_calls: int = 0
    """Model calls that were announced, and are not yet in `usage`."""

    def summary(self, thread_id: str) -> RunSummary:
        return RunSummary.model_validate(_fields(self) | {"thread_id": thread_id})


class OpenRequest(NamedTuple):
    id: str
    task: str
    call: str


@dataclass(slots=True)
class Tally:
    thread_id: str
    number: int = 0
    """The stream sequence of its first event. Lists are in this order."""
    position: int = 0
    title: str = ""
    output: str = ""
    created: datetime | None = None
    updated: datetime | None = None
    usage: Usage = _NO_USAGE
    runs: int = 0
    run: Run | None = None
    """The last to have started."""
    under_way: bool = False
    queue: list[Run] = field(default_factory=list)
    withdrawn: Run | None = None
    """The last run to end, if that one never started."""
    requests: dict[int, OpenRequest] = field(default_factory=dict)
    """By the stream sequence of the event that asked."""
    origins: tuple[str, ...] = ()
    """The threads whose events it has copies of, oldest first. A fork of a fork has several."""
    forked_at: int | None = None
    copying: bool = False
    erased: bool = False

    @property
    def shown(self) -> Run | None:
        """The run that speaks for the thread. None if the thread is not to be listed."""
        if self.copying:
            return None
        if self.under_way:
            return self.run
        return self.queue[0] if self.queue else self.withdrawn or self.run

    def summary(self) -> ThreadSummary:
        run = self.shown
        assert run
        derived = {"status": status(run), "forked_from": self.origins[-1] if self.origins else None}
        return ThreadSummary.model_validate(_fields(run) | _fields(self) | derived)

    def take(self, event: Event[Any], sequence: int, touched: dict[int, Run]) -> None:
        """Notes the runs that it changes in `touched`. A refused event changes nothing."""
        fact, kind, run = event.data, type(event.data), self.run
        if change := _ON_THREAD.get(kind):
            if about := change(self, event):
                about.position, about.updated = event.position, event.time
                touched[about.number] = about
        elif run and self.under_way:
            if kind is facts.ModelStarted:
                run.open_calls += 1
            elif kind in _METERED and fact.usage:
                self._charge(run, fact.usage)
            if kind is facts.Asked or self.requests:
                self._review_requests(event, sequence)
        else:
            raise MalformedError(f"it is a {fact.type} with no run under way")

        if (run := self.run) and self.under_way:
            run.status = "waiting" if kind is facts.RunPaused else "running"
            if kind is facts.RunPaused:
                self._write_off(run)
            if event.run == run.run_id:
                run.position, run.updated = event.position, event.time
            touched[run.number] = run
        self.position, self.updated = event.position, event.time
        self.copying = event.origin is not None
        if event.origin is not None:
            self.origins, self.forked_at = self.origins or event.lineage, event.position

    def _requested(self, event: Event[facts.RunRequested]) -> Run:
        fact, time, position = event.data, event.time, event.position
        title = shortened(fact.message, TITLE_LENGTH)
        trace = event.traceparent[3:35] if event.traceparent else None
        run = Run(event.run, position, fact.team.name, fact.app, title, trace, time, time, position)
        if not self.runs:
            self.title, self.created = title, time
        self.queue.append(run)
        self.runs += 1
        return run

    def _started(self, event: Event[facts.RunStarted]) -> None:
        self.run, self.under_way = self._dequeue(event.run), True

    def _steered(self, event: Event[facts.Steered]) -> Run:
        if not self.under_way:
            raise MalformedError("it steers with no run under way")
        run = self._dequeue(event.data.request)
        run.status = "steered"
        return run

    def _cancel_requested(self, event: Event[facts.CancelRequested]) -> Run | None:
        return next((run for run in self.queue if run.run_id == event.run), None)

    def _ended(self, event: Event[facts.RunEnded]) -> Run:
        if (run := self.run) and self.under_way and run.run_id == event.run:
            self._write_off(run)
            self.under_way, self.withdrawn, self.requests = False, None, {}
        else:
            run = self.withdrawn = self._dequeue(event.run)
        run.status, run.stop_reason = event.data.status, event.data.reason[:OUTPUT_LENGTH]
        run.output = shortened(event.data.message, OUTPUT_LENGTH)
        self.output = run.output or self.output
        return run

    def _retry_requested(self, event: Event[facts.RetryRequested]) -> None:
        if not self.run or self.run.status != "failed":
            raise MalformedError("there is no failed run to retry")
        self.under_way, self.run.stop_reason, self.run.output = True, "", ""

    def _forked(self, event: Event[facts.Forked]) -> None:
        self.created = event.time

    def _dequeue(self, run_id: str) -> Run:
        for index, run in enumerate(self.queue):
            if run.run_id == run_id:
                return self.queue.pop(index)
        raise MalformedError("it names a run that is not queued")

    def _charge(self, run: Run, usage: Usage) -> None:
        # JSON could not hold the sum.
        if not isfinite(self.usage.cost + usage.cost):
            usage = usage.model_copy(update={"cost": 0.0, "unpriced_calls": usage.model_calls})
        run.open_calls -= usage.model_calls
        run.usage += usage
        self.usage = run.usage if self.runs == 1 else self.usage + usage

    def _write_off(self, run: Run) -> None:
        """A call that is open when its run comes to rest was lost, and may have been billed."""
        if lost := run.open_calls:
            self._charge(run, Usage(model_calls=lost, unpriced_calls=lost))

    def _review_requests(self, event: Event[facts.Fact], sequence: int) -> None:
        fact, requests = event.data, self.requests.items()
        match fact:
            case facts.Answered():
                self.requests = {n: r for n, r in requests if r.id != fact.request}
            case facts.Asked() | facts.ToolStarted() | facts.ToolFinished():
                self.requests = {n: r for n, r in requests if r.call != fact.call}
            case facts.Outcome() | facts.ModelReplied():
                self.requests = {n: r for n, r in requests if r.task != event.task}
        if isinstance(fact, facts.Asked):
            self.requests[sequence] = OpenRequest(fact.request, event.task, fact.call)


_ON_THREAD: dict[type, Any] = {
    facts.RunRequested: Tally._requested,
    facts.RunStarted: Tally._started,
    facts.Steered: Tally._steered,
    facts.CancelRequested: Tally._cancel_requested,
    facts.RunEnded: Tally._ended,
    facts.RetryRequested: Tally._retry_requested,
    facts.Forked: Tally._forked,
}


def status(shown: Run) -> ThreadStatus:
    return "running" if shown.status in ("queued", "steered") else shown.status


def shortened(message: Message | None, length: int) -> str:
    """The start of the message, on one line."""
    content = message.content.strip() if message else ""
    line = " ".join(content[: length * 8].split())
    return line if len(line) <= length and len(content) <= length * 8 else f"{line[: length - 1]}…"


def _fields(record: Run | Tally) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
