"""What a function, a tool or a hook is told about its step."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, overload

from handloom.core.shared_state import value_of
from handloom.errors import UsageError
from handloom.redaction import redact_short
from handloom.user_code.memory import Memory
from handloom.user_code.secrets import Secrets
from handloom_contracts.facts import Update
from handloom_contracts.messages import Message, Usage

LONGEST_PROGRESS = 1000


class StateReader(Protocol):
    def build(self, values: Mapping[str, Any]) -> Any:
        """The state as its declared type."""


class Outlet(Protocol):
    """Where a step's news goes while its code runs."""

    def stream(self, text: str) -> None: ...

    def progress(self, text: str) -> None: ...

    def report(self, usage: Usage, model: str) -> None: ...


class Failure(NamedTuple):
    member: str
    reason: str
    detail: str


def own_copy(message: Message) -> Message:
    """A message that user code may change in place, without changing what the worker holds."""
    changeable = isinstance(message.data, list | dict) or message.native
    return message.model_copy(deep=True) if changeable else message


class OwnCopies(Sequence[Message]):
    """Each message is copied when it is first read, so a long conversation costs nothing."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._copies: dict[int, Message] = {}

    def __len__(self) -> int:
        return len(self._messages)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        if at not in self._copies:
            self._copies[at] = own_copy(self._messages[at])
        return self._copies[at]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(kw_only=True)
class Context:
    """What a function, a tool or a hook is told about its step."""

    task: str
    """The brief that this step was given, or else its team's task."""
    input: Any
    """The same as a value: a `Send`'s input, a handoff's payload or a structured task."""
    brief: Message = field(repr=False)
    """The same as a message, with its attachments."""
    messages: Sequence[Message]
    """The team's conversation so far, earlier runs included."""
    results: Sequence[Message]
    """The replies that led to this step, in the order of their tasks: what a join merges."""
    failures: Sequence[Failure]
    """Those of them that failed, in a team that collects failures."""
    config: Mapping[str, Any]
    """What the caller gave this run."""
    idempotency_key: str
    """The same for every try of this step or tool call, and for no other."""
    thread_id: str
    run_id: str
    agent: str
    namespace: str
    user: str | None = None
    """The thread's owner."""
    labels: Mapping[str, str] = field(default_factory=dict)
    memory: Memory = field(default_factory=Memory, repr=False)
    """What this app remembers of `user`, across threads."""
    secrets: Mapping[str, str] = field(default_factory=Secrets, repr=False)
    """The secrets that the caller gave this run."""
    resources: Mapping[Any, object] = field(default_factory=dict, repr=False)
    """Those that this worker has open. A function names one by a parameter's type."""
    outlet: Outlet | None = field(default=None, repr=False)
    updates: Mapping[str, Sequence[Update]] = field(repr=False)
    unmerged: Sequence[Update] = field(repr=False)
    state_type: StateReader | None = field(repr=False)

    def stream(self, text: str) -> None:
        """Shows a further piece of this step's reply. What the step returns is what is stored."""
        if self.outlet and text:
            self.outlet.stream(_as_text(text))

    def progress(self, text: str) -> None:
        """Tells everyone who follows the run, the user included, how far this step has come."""
        if self.outlet:
            self.outlet.progress(_as_text(text)[:LONGEST_PROGRESS])

    def report(self, usage: Usage, model: str = "") -> None:
        """Counts model calls that this code made by itself towards the run's cost and budgets."""
        if not isinstance(usage, Usage) or not all(0 <= value < 1e15 for _, value in usage):
            raise UsageError("Report a handloom.Usage(...) whose figures are not negative.")
        calls = usage.model_calls or 1
        unpriced = usage.unpriced_calls if "cost" in usage.model_fields_set else calls
        if self.outlet:
            counted = usage.model_copy(update={"model_calls": calls, "unpriced_calls": unpriced})
            self.outlet.report(counted, model)

    @cached_property
    def state(self) -> Any:
        """A copy of the team's state, as its declared type. Return an update to change it."""
        values = {name: deepcopy(value_of(name, each)) for name, each in self.updates.items()}
        return self.state_type.build(values) if self.state_type else values


def _as_text(value: object) -> str:
    """Half of a surrogate pair could not be sent."""
    return redact_short(str(value)).encode(errors="replace").decode()
