"""What the projector answers. Send a query to `handloom.<tenant>.query.<its name>`.

The reply is a `Page`, or a `Refusal`. It reflects every event stored before the query was sent.
"""

from typing import Annotated, ClassVar, Generic, Literal, TypeVar

from pydantic import AwareDatetime, Field

from handloom_contracts.messages import Usage
from handloom_contracts.values import Value

T = TypeVar("T")

ThreadStatus = Literal["running", "waiting", "completed", "incomplete", "failed", "cancelled"]
RunStatus = Literal[ThreadStatus, "queued", "steered"]

LARGEST_PAGE = 500

PING, REBUILD = "projector.ping", "projector.rebuild"
"""Under `handloom.<tenant>`. Every live projector answers these, caught up or not."""

_Text = Annotated[str, Field(max_length=256)]
_Label = Annotated[str, Field(max_length=321, pattern="^[^=]+=")]


class Summary(Value):
    thread_id: str
    team: str
    app: str
    title: str
    """The start of the first task."""
    stop_reason: str
    """Empty until it has ended."""
    output: str
    """The start of the last output."""
    position: int
    """Of its last event."""
    created: AwareDatetime
    updated: AwareDatetime
    usage: Usage
    trace_id: str | None
    releases: dict[str, str] = {}
    """The release that runs each app's part of the run, or that ran it last."""


class ThreadSummary(Summary):
    """Its team, app, status and trace are those of the run under way, or else of the last."""

    status: ThreadStatus
    run_id: str
    runs: int
    forked_from: str | None
    """For a fork or an import, the thread that first held the last event that was copied."""
    forked_at: int | None
    """The position of the last event that was copied."""
    user: str | None = None
    """Its owner."""
    labels: dict[str, str] = {}


class RunSummary(Summary):
    run_id: str
    status: RunStatus
    """`steered` means that its message joined the run that was under way."""


class Page(Value, Generic[T]):
    items: list[T]
    cursor: str | None = None
    """Pass this to get the next page. None on the last."""


class CountedPage(Page[T], Generic[T]):
    total: int
    """How many items all the pages hold."""


class Query(Value, extra="forbid"):
    name: ClassVar[str]

    limit: Annotated[int, Field(ge=1, le=LARGEST_PAGE)] = 50
    """A page of very large items holds fewer."""
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None


class ThreadsQuery(Query):
    """Threads that pass every filter, newest first. Its items are `ThreadSummary`."""

    name: ClassVar = "threads"

    status: ThreadStatus | None = None
    team: _Text | None = None
    search: _Text | None = None
    """Words to find in its messages, answers or id, in any order, whatever the case or accents."""
    only_user_messages: bool = False
    """`search` passes over what members and staff said, some of which no end user may see."""
    forked_from: _Text | None = None
    """Only threads that hold copies of this one's events."""
    finished_before: AwareDatetime | None = None
    """Only threads with nothing left to do, whose last event is older than this."""
    user: _Text | None = None
    """Only the threads that this person owns."""
    label: Annotated[list[_Label], Field(max_length=16)] = []
    """Only threads that have each of these, written `name=value`."""


class RunsQuery(Query):
    """A thread's runs, oldest first. Its items are `RunSummary`."""

    name: ClassVar = "runs"

    thread_id: _Text


class LatestRunsQuery(Query):
    """A team's runs in all threads, last updated first. A `CountedPage` of `RunSummary`."""

    name: ClassVar = "latest_runs"

    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] | None = None
    team: _Text
    user: _Text | None = None
    """Only in the threads that this person owns."""
    thread_id: _Text | None = None
    statuses: Annotated[list[RunStatus], Field(max_length=16)] | None = None
    since: AwareDatetime | None = None
    """Only runs whose last event is no older than this."""


class InboxQuery(Query):
    """The open requests of all threads, oldest first. Its items are their `asked` events."""

    name: ClassVar = "inbox"

    approver: list[_Text] | None = None
    """Only what is asked of one of these: `staff`, `user` or a role."""
    user: _Text | None = None
    """Only what this person is asked as a thread's owner. With `approver`, either will do."""
