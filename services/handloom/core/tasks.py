"""The open tasks of a run. They form a tree, and each is known by its task path.

A node's task is one step of user code or of an agent. A team's task gives out *waves* of orders:
the tasks of a wave run side by side, and their turns count in the order given, whatever the
order in which they end. That is why a result never depends on timing.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

from rpds import HashTrieMap

from handloom.core.calls import Call
from handloom.core.conversation import Conversation, Turn
from handloom.core.shared_state import SharedState
from handloom.errors import MisfitEventError
from handloom.series import Series
from handloom_contracts.events import Event
from handloom_contracts.facts import (
    Assignment,
    Compacted,
    Halted,
    ModelFailed,
    ModelStarted,
    Order,
    Update,
)
from handloom_contracts.messages import Message, Usage
from handloom_contracts.topology import NodeSpec, TeamSpec


def key_of(*parts: str) -> str:
    """An id that every fold of the same events agrees on."""
    return blake2b("\n".join(parts).encode(), digest_size=16).hexdigest()


def parent_path(path: str) -> str:
    return path.rpartition("/")[0]


def child_path(parent: str, member: str, number: int) -> str:
    return f"{parent}/{member}#{number}"


def deadline_of(spec: TeamSpec, start: datetime) -> datetime | None:
    seconds = spec.budget.seconds if spec.budget else None
    return start + timedelta(seconds=seconds) if seconds else None


class Start(NamedTuple):
    """How a task began."""

    assignment: Assignment
    key: str
    time: datetime
    namespace: str
    app: str
    goal: Message
    """The brief, or else the goal of the task above."""
    brief: Message | None = None
    reopened: datetime | None = None
    """When a retry or a fork last took it up again."""

    def span_id(self, key: str | None = None) -> str:
        """Of the task, or of one of its calls. Keys outlive a retry or a fork; spans do not."""
        key = key or self.key
        return (key_of(key, self.reopened.isoformat()) if self.reopened else key)[:16]


class Halt(NamedTuple):
    """Why a task must end."""

    fact: Halted
    abandoned: bool = False


class NodeTask(NamedTuple):
    path: str
    spec: NodeSpec
    start: Start
    work_item: int
    """The position of the event that is its work item, or 0 if it needs a new one."""
    attempt: int = 0
    worker: str | None = None
    written: int = 0
    """The position of that attempt's latest entry in the journal."""
    suspicions: int = 0
    """How many tries in a row were recorded because workers had died, and came to nothing."""
    replies: int = 0
    refusals: int = 0
    """How many of its model's replies were sent back with feedback."""
    steps: Series[Message] = Series()
    """The messages of an agent's turn so far: its replies, and their calls' results."""
    calls: Mapping[str, Call] = {}
    """The calls of the model's latest reply, until all of them have results."""
    finished_calls: tuple[Call, ...] = ()
    """The same calls, from then on."""
    model_call: Event[ModelStarted] | None = None
    model: str | None = None
    """The model of its last finished call."""
    usage: Usage | None = None
    """Of all its finished model calls."""
    model_failures: tuple[ModelFailed, ...] = ()
    """Since the model last answered."""
    summary: Compacted | None = None
    children: int = 0
    """How many delegates it has started."""
    open: int = 0
    """How many of them have not ended."""
    suspended: bool = False
    alarm: datetime | None = None
    """When its back-off, or its time to report an interruption, is over."""
    halt: Halt | None = None

    def sign(self, message: Message) -> Message:
        """The message, marked as this step's."""
        return message.model_copy(
            update={"agent": self.spec.name, "namespace": self.start.namespace}
        )

    def call(self, key: str | None) -> Call:
        if not (call := self.calls.get(key or "")):
            raise MisfitEventError(f"{self.path} has no open call {key}")
        return call

    def asking(self, request_id: str) -> Call | None:
        """The call whose open request has this id."""
        waiting = (
            c for c in self.calls.values() if c.request and c.request.data.request == request_id
        )
        return next(waiting, None)

    @property
    def in_flight(self) -> bool:
        return bool(self.model_call) or any(call.running for call in self.calls.values())

    @property
    def blocked(self) -> bool:
        """Every open call waits for someone else."""
        unresolved = [call for call in self.calls.values() if not call.result]
        return bool(unresolved) and all(call.waits for call in unresolved)

    @property
    def working(self) -> bool:
        """It will go on with no help from a person."""
        return not self.suspended or self.alarm is not None

    @property
    def due(self) -> bool:
        if self.halt:
            return not self.open and (
                self.halt.abandoned or not self.work_item or not self.in_flight
            )
        if not self.work_item or (self.calls and any(call.due for call in self.calls.values())):
            return True
        return self.suspended and not self.alarm and not self.blocked


class Wave(NamedTuple):
    orders: Sequence[Order]
    opened: int = 0
    done: "HashTrieMap[int, Turn]" = HashTrieMap()
    failed: Turn | None = None
    """The turn that keeps the team from going on: one that failed, or is incomplete."""

    def turns(self) -> list[Turn]:
        return [self.done[number] for number in sorted(self.done.keys())]


class Spent(NamedTuple):
    """What counts against a budget, reservations included."""

    model_calls: int = 0
    tool_calls: int = 0
    tokens: int = 0
    cost: float = 0.0


class Progress(NamedTuple):
    """What a team's finished waves have made. It stands still while a wave runs."""

    conversation: Conversation
    state: SharedState = {}
    previous: Turn | None = None
    """The last member's turn. A thread's next run starts with that of the run before."""
    results: Series[Turn] = Series()
    """Every task that has ended, helpers' too. Task number n is at index n - 1."""
    waves: Series[Sequence[Turn]] = Series()
    """The waves of members' turns."""
    verdicts: tuple[Turn, ...] = ()
    """Helpers' turns since the last of those."""
    unmerged: tuple[Update, ...] = ()
    held: tuple[Order, ...] = ()
    messages: int = 1
    met: frozenset[int] = frozenset()
    """Which leaves of the stop condition have been met."""

    @property
    def replies(self) -> Sequence[Turn]:
        return self.waves[-1] if self.waves else ()


class TeamTask(NamedTuple):
    path: str
    spec: TeamSpec
    start: Start
    progress: Progress
    wave: Wave | None = None
    spent: Spent = Spent()
    alarm: datetime | None = None
    """Its deadline."""
    halt: Halt | None = None
    retried_at: int = 0
    """How many turns it had taken at the last retry. The loop check starts again from there."""

    @property
    def open(self) -> int:
        return self.wave.opened - len(self.wave.done) if self.wave else 0

    @property
    def turns(self) -> int:
        return len(self.progress.waves)

    @property
    def exhausted(self) -> bool:
        return self.turns >= self.spec.max_turns

    @property
    def working(self) -> bool:
        return False

    @property
    def due(self) -> bool:
        if self.halt:
            return not self.open
        if not self.wave or self.wave.failed:
            return True
        return self.wave.opened < len(self.wave.orders) and self.open < self.spec.concurrency


Task = NodeTask | TeamTask
