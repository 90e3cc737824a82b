"""Tools that run no code. They move control: to another member, a delegate, a person or a wait."""

from typing import Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, Field

from handloom.errors import UsageError
from handloom.tools.base import Arguments, BaseTool, schema_of, validated
from handloom.user_code.options import checked_name, checked_seconds
from handloom.user_code.values import as_message
from handloom_contracts.facts import Handoff
from handloom_contracts.messages import Message

Scope = Literal["team", "parent"]


class Named(Protocol):
    name: str
    description: str


M = TypeVar("M", bound=Named)


def transfer_name(target: str) -> str:
    return f"transfer_to_{target}"


class _Task(BaseModel):
    task: str = Field(description="What to do, with all that is needed. Nothing else is shared.")


class _Question(BaseModel):
    question: str


class Transfer(BaseTool):
    def __init__(
        self,
        member: Named | str,
        description: str = "",
        scope: Scope = "team",
        payload: type[BaseModel] | None = None,
        hide_history: bool = False,
    ) -> None:
        parameters = schema_of(payload) if payload else {"type": "object", "properties": {}}
        self.member, self.scope = member, scope
        self.target = member if isinstance(member, str) else member.name
        super().__init__(transfer_name(self.target), "", parameters)
        self._payload, self._hide_history = payload, hide_history
        self.describe(description)

    def describe(self, description: str) -> None:
        self.description = f"Hand the conversation to {self.target}. {description}".strip()
        self.is_described = bool(description)

    def check(self, arguments: Arguments) -> None:
        self.handoff(arguments)

    def handoff(self, arguments: Arguments) -> Handoff:
        payload = as_message("user", validated(self._payload, arguments)) if self._payload else None
        return Handoff(
            target=self.target, scope=self.scope, payload=payload, hide_history=self._hide_history
        )


class Delegate(BaseTool, Generic[M]):
    def __init__(
        self, member: M, name: str, description: str, input: type[BaseModel] | None
    ) -> None:
        super().__init__(name, "", schema_of(input or _Task))
        self.member, self._input = member, input or _Task
        self.describe(description)

    def describe(self, description: str) -> None:
        self.description = description or f"Give a task to {self.name}."
        self.is_described = bool(description)

    def check(self, arguments: Arguments) -> None:
        self.brief(arguments)

    def brief(self, arguments: Arguments) -> Message:
        value = validated(self._input, arguments)
        return as_message("user", value.task if isinstance(value, _Task) else value)


class Question(BaseTool):
    def __init__(self, name: str, description: str, timeout: float | None) -> None:
        super().__init__(name, description, schema_of(_Question))
        self.timeout = checked_seconds(name, "timeout", timeout)

    def check(self, arguments: Arguments) -> None:
        validated(_Question, arguments)


class Waiting(BaseTool):
    """Its result is a signal, or with no signal's name, only that the time has passed."""

    def __init__(self, name: str, description: str, signal: str, seconds: float | None) -> None:
        super().__init__(name, description, {"type": "object", "properties": {}})
        self.signal, self.seconds = signal, seconds


def handoff(
    target: Named | str,
    description: str = "",
    *,
    scope: Scope = "team",
    payload: type[BaseModel] | None = None,
    hide_history: bool = False,
) -> Transfer:
    """A tool that ends the agent's turn and gives the next one to `target`.

    With `scope="parent"`, `target` is in the team above, and only the payload crosses to it.
    A `Remote` target is offered only in a run whose team allows that handoff.
    """
    if scope not in ("team", "parent"):
        raise UsageError(f"A handoff's scope is 'team' or 'parent', not {scope!r}.")
    checked_name(getattr(target, "name", target))
    description = description or getattr(target, "description", "")
    return Transfer(target, description, scope, payload, hide_history)


def ask_user(
    name: str = "ask_user",
    description: str = "Ask the user a question, and wait for the answer.",
    *,
    timeout: float | None = None,
) -> Question:
    """A tool that pauses the run until the user answers."""
    return Question(name, description, timeout)
