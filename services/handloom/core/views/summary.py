"""A thread and its runs in brief, as lists show them, and how each event changes that.

This agrees with `core.fold` at a fraction of its cost, because it never looks inside a run.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from handloom.core.views.status import RETRYABLE, status_after, thread_status
from handloom.core.views.usage import NO_USAGE, Meter, plus
from handloom.errors import MisfitEventError, NotFoundError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message, Usage
from handloom_contracts.queries import RunStatus, RunSummary, ThreadSummary

TITLE_LENGTH = 120
OUTPUT_LENGTH = 240


@dataclass(slots=True)
class RunRecord(Meter):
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
    releases: dict[str, str] = field(default_factory=dict)
    inherited_calls: int = 0
    """The model calls that were open when it was forked."""

    def own_lost(self, lost: int) -> Usage | None:
        """The usage of those lost calls that this thread made, and not its source."""
        own, self.inherited_calls = lost - self.inherited_calls, 0
        return Usage(model_calls=own, unpriced_calls=own) if own > 0 else None

    def summary(self, thread_id: str) -> RunSummary:
        return RunSummary.model_validate(_fields(self) | {"thread_id": thread_id})


class OpenRequest(NamedTuple):
    id: str
    task: str
    call: str


@dataclass(slots=True)
class ThreadRecord:
    thread_id: str
    number: int = 0
    """The stream sequence of its first event. Lists are in this order."""
    position: int = 0
    title: str = ""
    output: str = ""
    created: datetime | None = None
    updated: datetime | None = None
    usage: Usage = NO_USAGE
    runs: int = 0
    run: RunRecord | None = None
    """The last to have started."""
    under_way: bool = False
    queue: list[RunRecord] = field(default_factory=list)
    withdrawn: RunRecord | None = None
    """The last run to end, if that one never started."""
    requests: dict[int, OpenRequest] = field(default_factory=dict)
    """By the stream sequence of the event that asked."""
    pending: dict[int, str] = field(default_factory=dict)
    """Likewise the ids of the background requests, which outlive their runs."""
    user: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    origins: tuple[str, ...] = ()
    """The threads whose events it has copies of, oldest first. A fork of a fork has several."""
    forked_at: int | None = None
    copying: bool = False
    erased: bool = False

    @property
    def current(self) -> RunRecord | None:
        """The run that gives the thread its status."""
        if self.under_way:
            return self.run
        return self.queue[0] if self.queue else self.withdrawn or self.run

    @property
    def listed(self) -> RunRecord | None:
        """The current run, unless the thread is an unfinished copy, which lists leave out."""
        return None if self.copying else self.current

    @property
    def forked_from(self) -> str | None:
        return self.origins[-1] if self.origins else None

    @property
    def asking(self) -> set[int]:
        """The stream sequences of all its open requests."""
        return self.requests.keys() | self.pending.keys()

    def summary(self) -> ThreadSummary:
        if not (run := self.current):
            raise NotFoundError(f"Thread {self.thread_id!r} has no run.")
        derived = {"status": thread_status(run.status), "forked_from": self.forked_from}
        return ThreadSummary.model_validate(_fields(run) | _fields(self) | derived)

    def take(self, event: Event[Any], sequence: int, touched: dict[int, RunRecord]) -> Usage | None:
        """Notes the runs that it changes in `touched`. An event that it refuses changes nothing.

        Returns what it says was spent in this thread. A copy's spending is its source's.
        """
        counted = self.usage
        fact, kind, run = event.data, type(event.data), self.run
        if event.origin is not None and self.position and not self.copying:
            raise MisfitEventError("it is a copy, and the thread is already live")
        if kind is facts.Answered and fact.request in self.pending.values():
            self._close_pending(event)
        elif change := _ON_THREAD.get(kind):
            if about := change(self, event):
                about.position, about.updated = event.position, event.time
                touched[about.number] = about
        elif run and self.under_way:
            self._meter(run, fact)
            if kind is facts.Asked or self.requests:
                self._review_requests(event, sequence)
        else:
            raise MisfitEventError(f"it is a {fact.type} with no run under way")

        if (run := self.run) and self.under_way:
            run.status = status_after(fact)
            if event.run == run.run_id:
                run.position, run.updated = event.position, event.time
            touched[run.number] = run
        self.position, self.updated = event.position, event.time
        self.copying = event.origin is not None
        if event.origin is not None:
            self.origins, self.forked_at = self.origins or event.lineage, event.position
        elif self.usage is not counted and run:
            return (
                fact.usage
                if isinstance(fact, facts.Metered) and fact.usage
                else run.own_lost(self.usage.model_calls - counted.model_calls)
            )
        return None

    def _meter(self, run: RunRecord, fact: facts.Fact) -> None:
        if used := run.count(fact):
            self.usage = run.usage if self.runs == 1 else plus(self.usage, used)

    def _requested(self, event: Event[facts.RunRequested]) -> RunRecord:
        fact, time, position = event.data, event.time, event.position
        title = shortened(fact.message, TITLE_LENGTH)
        trace = event.traceparent[3:35] if event.traceparent else None
        run = RunRecord(
            event.run, position, fact.team.name, fact.app, title, trace, time, time, position
        )
        run.releases = fact.releases
        if not self.runs:
            self.title, self.created, self.user = title, time, fact.user
        self.labels = self.labels | fact.labels
        self.queue.append(run)
        self.runs += 1
        return run

    def _started(self, event: Event[facts.RunStarted]) -> None:
        self.run, self.under_way = self._dequeue(event.run), True

    def _adopted(self, event: Event[facts.Adopted]) -> RunRecord | None:
        if self.run:
            self.run.releases = self.run.releases | {event.data.app: event.data.release}
        return self.run

    def _steered(self, event: Event[facts.Steered]) -> RunRecord:
        if not self.under_way:
            raise MisfitEventError("it steers with no run under way")
        run = self._dequeue(event.data.request)
        run.status = "steered"
        return run

    def _cancel_requested(self, event: Event[facts.CancelRequested]) -> RunRecord | None:
        return next((run for run in self.queue if run.run_id == event.run), None)

    def _ended(self, event: Event[facts.RunEnded]) -> RunRecord:
        if (run := self.run) and self.under_way and run.run_id == event.run:
            self._meter(run, event.data)
            self.under_way, self.withdrawn, self.requests = False, None, {}
        else:
            run = self.withdrawn = self._dequeue(event.run)
        run.status, run.stop_reason = event.data.status, event.data.reason[:OUTPUT_LENGTH]
        run.output = shortened(event.data.message, OUTPUT_LENGTH)
        self.output = run.output or self.output
        return run

    def _retry_requested(self, event: Event[facts.RetryRequested]) -> None:
        if not self.run or self.run.status not in RETRYABLE:
            raise MisfitEventError("there is no failed or incomplete run to retry")
        self.under_way, self.run.stop_reason, self.run.output = True, "", ""

    def _forked(self, event: Event[facts.Forked]) -> None:
        self.created = event.time
        if self.run:
            self.run.inherited_calls = self.run.open_calls

    def _close_pending(self, event: Event[facts.Answered | facts.Withdrawn]) -> None:
        if event.data.request not in self.pending.values():
            raise MisfitEventError("it names a request that is not pending")
        self.pending = {n: each for n, each in self.pending.items() if each != event.data.request}

    def _dequeue(self, run_id: str) -> RunRecord:
        for index, run in enumerate(self.queue):
            if run.run_id == run_id:
                return self.queue.pop(index)
        raise MisfitEventError("it names a run that is not queued")

    def _review_requests(self, event: Event[facts.Fact], sequence: int) -> None:
        fact, requests = event.data, self.requests.items()
        match fact:
            case facts.Answered():
                self.requests = {n: r for n, r in requests if r.id != fact.request}
            case facts.Asked() | facts.ToolStarted() | facts.ToolFinished():
                self.requests = {n: r for n, r in requests if r.call != fact.call}
            case facts.Outcome() | facts.ModelReplied():
                self.requests = {n: r for n, r in requests if r.task != event.task}
        if isinstance(fact, facts.Asked) and fact.background:
            self.pending[sequence] = fact.request
        elif isinstance(fact, facts.Asked):
            self.requests[sequence] = OpenRequest(fact.request, event.task, fact.call)


_ON_THREAD: dict[type, Any] = {
    facts.RunRequested: ThreadRecord._requested,
    facts.RunStarted: ThreadRecord._started,
    facts.Adopted: ThreadRecord._adopted,
    facts.Steered: ThreadRecord._steered,
    facts.CancelRequested: ThreadRecord._cancel_requested,
    facts.RunEnded: ThreadRecord._ended,
    facts.RetryRequested: ThreadRecord._retry_requested,
    facts.Forked: ThreadRecord._forked,
    facts.Withdrawn: ThreadRecord._close_pending,
    facts.Signalled: lambda record, event: None,
    facts.Restored: lambda record, event: None,
}


def shortened(message: Message | None, length: int) -> str:
    """The start of the message, on one line."""
    content = message.content.strip() if message else ""
    line = " ".join(content[: length * 8].split())
    return line if len(line) <= length and len(content) <= length * 8 else f"{line[: length - 1]}…"


def _fields(record: RunRecord | ThreadRecord) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
