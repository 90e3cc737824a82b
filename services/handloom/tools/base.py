"""What every tool has: a name, a schema, options and a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, NoDefault
from pydantic_core import core_schema, to_json

from handloom.errors import HandloomError, UsageError, problems
from handloom.models import ToolSchema
from handloom.user_code.calling import call, describe
from handloom.user_code.context import Context
from handloom.user_code.options import (
    checked_count,
    checked_seconds,
    checked_tool_name,
)
from handloom.user_code.values import as_message, is_finite
from handloom_contracts.facts import STAFF
from handloom_contracts.messages import Message

Arguments = dict[str, Any]


class ToolError(HandloomError):
    """Its text goes back to the model as the call's error result."""


class BaseTool:
    """Anything that a model is offered."""

    def __init__(self, name: str, description: str, parameters: dict[str, Any]) -> None:
        self.name = checked_tool_name(name)
        self.description, self._parameter_schema = description, parameters

    @property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, self._parameter_schema)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def check(self, arguments: Arguments) -> None:
        """Raises `ToolError` if the arguments do not fit."""

    def values(self, arguments: Arguments) -> Arguments:
        """What the tool will see, and so what a guard must: 500, where the model wrote "500"."""
        return arguments


class ToolOptions(TypedDict, total=False):
    idempotent: bool
    """A call that was cut off may be made again, with the same `ctx.idempotency_key`."""
    read_only: bool
    """It changes nothing. So it is idempotent, and a fork calls it without asking."""
    approver: str
    """Who answers its approvals: "staff" by default, a role such as "finance", or "user"."""
    approval: bool | Callable[[Arguments], Any]
    """Whether a person must approve each call, or a rule on its arguments that says so."""
    background: bool
    """The model hears that the call is pending, and the conversation goes on meanwhile."""
    approval_timeout: float | None
    """Seconds after which a request that nobody has answered is rejected."""
    recover: Callable[..., Any] | None
    """Finds out what a cut-off call did. It takes the tool's arguments, and returns the result,
    or None if the call had no effect and should be made again."""
    timeout: float | None
    retries: int
    ends_turn: bool
    """The result is the agent's answer, with no further model call."""


class Effect(BaseTool, ABC):
    """A tool that does something, so its calls are journalled."""

    stoppable = True
    """A timeout ends the call. A thread runs on."""

    def __init__(
        self, name: str, description: str, parameters: dict[str, Any], options: ToolOptions
    ) -> None:
        super().__init__(name, description, parameters)
        if unknown := options.keys() - ToolOptions.__annotations__.keys():
            known = ", ".join(ToolOptions.__annotations__)
            raise UsageError(f"Tool {name!r} has no option {min(unknown)!r}. It has: {known}.")
        self.read_only = options.get("read_only", False)
        self.idempotent = self.read_only or options.get("idempotent", False)
        if self.read_only and not options.get("idempotent", True):
            raise UsageError(
                f"Tool {name!r} is read_only, which implies idempotent. If it changes something, "
                "give it read_only=False."
            )
        self.approver = options.get("approver", STAFF)
        if not isinstance(self.approver, str) or not self.approver.strip():
            raise UsageError(f"Tool {name!r}: approver must be 'staff', 'user' or a role's name.")
        self.background = options.get("background", False)
        # Naming an approver would otherwise guard nothing, in silence.
        self.approval = options.get("approval", "approver" in options or self.background)
        self.approval_timeout = checked_seconds(
            name, "approval_timeout", options.get("approval_timeout")
        )
        self.recover = options.get("recover")
        self.timeout = checked_seconds(name, "timeout", options.get("timeout"))
        self.retries = checked_count(name, "retries", options.get("retries", 0), 0)
        self.ends_turn = options.get("ends_turn", False)
        if self.retries and not self.idempotent:
            raise UsageError(f"Tool {name!r} can be retried only if it is declared idempotent.")

    @property
    def keyed(self) -> bool:
        """It may rely on the idempotency key, which a new call by the model would not share."""
        return False

    @abstractmethod
    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        """Raises `OutcomeUnknownError` if it cannot tell whether the call took effect."""

    def bind(self, arguments: Arguments, ctx: Context) -> Arguments:
        """The keyword arguments of `recover`."""
        return arguments

    async def needs_approval(self, arguments: Arguments) -> bool:
        rule = self.approval
        return bool(await call(rule, self.values(arguments)) if callable(rule) else rule)


class OutcomeUnknownError(HandloomError):
    """Raise it from a tool that lost contact mid-call. The call is treated as cut off."""


class Toolset(ABC):
    """Tools that are known only once a worker runs, such as an MCP server's."""

    @abstractmethod
    async def tools(self) -> Sequence[BaseTool]: ...

    @abstractmethod
    async def close(self) -> None: ...


def as_result(value: object) -> Message:
    try:
        return as_message("tool", "Done." if value is None else value)
    except Exception as error:
        return lost_result(error)


def lost_result(error: Exception) -> Message:
    """A model that took this for a failure of the call would make the call again."""
    return error_result(f"The call was made, and its result was lost. {describe(error)}")


def error_result(text: str) -> Message:
    return Message(role="tool", text=text, failed=True)


def check_finite(arguments: Arguments) -> None:
    """NaN slips past every comparison in a rule, and a person would be shown it as null."""
    if not is_finite(arguments):
        raise ToolError("Invalid arguments: every number must be finite.")


def validated(model: type[BaseModel], arguments: Arguments) -> BaseModel:
    try:
        # As JSON, since a strict model takes a date or a tuple from JSON but not from Python.
        values = model.model_validate_json(to_json(arguments))
    except ValidationError as error:
        raise ToolError(f"Invalid arguments: {problems(error)}") from None
    check_finite(values.model_dump(exclude_unset=True, warnings=False))
    return values


class _SchemaWriter(GenerateJsonSchema):
    """Leaves out a default that JSON cannot hold, such as infinity or a sentinel."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        default = super().get_default_value(schema)
        return default if is_finite(default) else NoDefault


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_SchemaWriter)
    return {key: value for key, value in schema.items() if key != "title"}
