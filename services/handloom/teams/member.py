"""What every member of a team is: a node, or a team itself."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

from pydantic import BaseModel

from handloom.errors import UsageError
from handloom.teams.step import Step
from handloom_contracts.facts import Outcome
from handloom_contracts.topology import NodeSpec, Spec

if TYPE_CHECKING:
    from handloom.teams.control_tools import Delegate

T = TypeVar("T")

Scope = Literal["team", "parent"]


class Generated(str):
    """The name of a node that a team makes for itself, such as `brief:chooser`."""


def checked_name(name: object) -> str:
    if isinstance(name, Generated):
        return str(name)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,47}", name):
        raise UsageError(
            f"{name!r} is not a valid name. Start with a letter, and use at most 48 letters, "
            "digits, hyphens and underscores."
        )
    return name


def checked_count(owner: str, setting: str, value: int, least: int = 1) -> int:
    if not isinstance(value, int) or value < least:
        raise UsageError(
            f"{owner!r}: {setting} must be a whole number from {least}, not {value!r}."
        )
    return value


def checked_list(owner: str, setting: str, values: Iterable[T]) -> list[T]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{owner!r}: {setting} must be a list, even of one. Use {setting}=[...].")
    return list(values)


def checked_seconds(owner: str, setting: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 < value <= 1e9):
        raise UsageError(f"{owner!r}: {setting} must be seconds above 0, not {value!r}.")
    return value


class Member(ABC):
    def __init__(self, name: str, description: str) -> None:
        self.name = checked_name(name)
        self.description = description

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    def spec(self) -> Spec:
        """Its shape as pure data. Raises `UsageError` for a mistake in the declaration."""

    def children(self) -> Sequence["Member"]:
        return ()

    def walk(self) -> Iterator["Member"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def hands_to(self, scope: Scope) -> list[str]:
        """Whom it may hand to: in its own team, or in the team above that."""
        return []

    def as_tool(
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        input: type[BaseModel] | None = None,
    ) -> "Delegate":
        """A tool that runs this member in its own service. It sees only the call's arguments."""
        from handloom.teams.control_tools import Delegate

        return Delegate(self, name or self.name, description or self.description, input)


class Node(Member):
    """Runs user code or calls a model. It has a subject, and any number of replicas."""

    def __init__(self, name: str, description: str = "", timeout: float | None = None) -> None:
        super().__init__(name, description)
        self.timeout = checked_seconds(name, "timeout", timeout)

    @abstractmethod
    async def perform(self, step: Step) -> Outcome:
        """Takes the task from where its journal stands to its outcome, or raises `Pause`."""

    async def start(self) -> None:
        """Called by the worker that hosts it. Raises `UsageError` if it cannot work here."""

    async def close(self) -> None:
        """Called when that worker stops."""

    def spec(self) -> NodeSpec:
        return NodeSpec(kind="node", name=self.name, description=self.description)


def name_of(member: "Member | str") -> str:
    return member.name if isinstance(member, Member) else member
