"""What a function, a tool or a hook is told about its step."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from handloom.core.teams.state import value_of
from handloom_contracts.facts import Update
from handloom_contracts.messages import Message


class StateReader(Protocol):
    def build(self, values: Mapping[str, Any]) -> Any:
        """The state as its declared type."""


class Failure(NamedTuple):
    member: str
    reason: str
    detail: str


@dataclass(kw_only=True)
class Context:
    """What a function, a tool or a hook is told about its step."""

    task: str
    """The brief that this step was given, or else its team's task."""
    input: Any
    """The same as a value: a `Send`'s input, a handoff's payload or a structured task."""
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
    updates: Mapping[str, Sequence[Update]] = field(repr=False)
    state_type: StateReader | None = field(repr=False)

    @cached_property
    def state(self) -> Any:
        """A copy of the team's state, as its declared type. Return an update to change it."""
        values = {name: deepcopy(value_of(name, each)) for name, each in self.updates.items()}
        return self.state_type.build(values) if self.state_type else values
