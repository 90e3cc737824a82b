"""Tools: typed functions that a model may call."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import (
    Annotated,
    Any,
    Generic,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    get_type_hints,
    overload,
)

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from handloom.errors import HandloomError, UsageError, problems
from handloom.models import ToolSchema
from handloom.teams.context import Context
from handloom.teams.member import checked_count, checked_seconds
from handloom.teams.user_code import as_message, call, describe, is_finite
from handloom_contracts.messages import Message

P = ParamSpec("P")
R = TypeVar("R")

Arguments = dict[str, Any]


class ToolError(HandloomError):
    """Its text goes back to the model as the call's error result."""


class BaseTool:
    """Anything that a model is offered."""

    def __init__(self, name: str, description: str, parameters: dict[str, Any]) -> None:
        if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
            raise UsageError(f"{name!r} is not a valid tool name. Use letters, digits and `_`.")
        self.name = name
        self.schema = ToolSchema(name, description, parameters)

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
    approval: bool | Callable[[Arguments], Any]
    """Whether a person must approve each call, or a rule on its arguments that says so."""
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

    keyed = False
    """It is given the idempotency key, which a new call by the model would not share."""
    stoppable = True
    """A timeout ends the call. A thread runs on."""

    def __init__(
        self, name: str, description: str, parameters: dict[str, Any], options: ToolOptions
    ) -> None:
        super().__init__(name, description, parameters)
        if unknown := options.keys() - ToolOptions.__annotations__.keys():
            known = ", ".join(ToolOptions.__annotations__)
            raise UsageError(f"Tool {name!r} has no option {min(unknown)!r}. It has: {known}.")
        self.idempotent = options.get("idempotent", False)
        self.approval = options.get("approval", False)
        self.approval_timeout = checked_seconds(
            name, "approval_timeout", options.get("approval_timeout")
        )
        self.recover = options.get("recover")
        self.timeout = checked_seconds(name, "timeout", options.get("timeout"))
        self.retries = checked_count(name, "retries", options.get("retries", 0), 0)
        self.ends_turn = options.get("ends_turn", False)
        if self.retries and not self.idempotent:
            raise UsageError(f"Tool {name!r} can be retried only if it is declared idempotent.")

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


class Tool(Effect, Generic[P, R]):
    def __init__(
        self,
        function: Callable[P, R],
        name: str | None = None,
        description: str | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        if not callable(function):
            raise UsageError(
                f"A tool is a function, not a {type(function).__name__}. Give it without calling "
                "it, and name it with @tool(name=...)."
            )
        name = name or getattr(function, "__name__", "")
        doc = docstring_parser.parse(inspect.getdoc(function) or "")
        notes = {parameter.arg_name: parameter.description for parameter in doc.params}
        self.function = function
        self._arguments, self._context_names = _signature(name, function, notes)
        self.keyed = bool(self._context_names)
        self.stoppable = inspect.iscoroutinefunction(function)
        description = description or (doc.description or "").strip()
        super().__init__(name, description, schema_of(self._arguments), options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def check(self, arguments: Arguments) -> None:
        validated(self._arguments, arguments)

    def bind(self, arguments: Arguments, ctx: Context) -> Arguments:
        return self.values(arguments) | dict.fromkeys(self._context_names, ctx)

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        return as_result(await call(self.function, **self.bind(arguments, ctx)))

    def values(self, arguments: Arguments) -> Arguments:
        values = validated(self._arguments, arguments)
        return {name.removeprefix("arg_"): value for name, value in values}


def as_result(value: object) -> Message:
    try:
        return as_message("tool", "Done." if value is None else value)
    except (UsageError, ValidationError) as error:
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
        values = model.model_validate(arguments)
    except ValidationError as error:
        raise ToolError(f"Invalid arguments: {problems(error)}") from None
    check_finite(values.model_dump(exclude_unset=True, warnings=False))
    return values


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return {key: value for key, value in model.model_json_schema().items() if key != "title"}


def _signature(
    name: str, function: Callable[..., Any], notes: dict[str, str | None]
) -> tuple[type[BaseModel], list[str]]:
    """A model of the arguments, and the parameters that want the context instead."""
    fields: dict[str, Any] = {}
    context_names = []
    try:
        hints = get_type_hints(function, include_extras=True)
        for key, parameter in inspect.signature(function).parameters.items():
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if key not in hints or not by_name:
                raise UsageError(
                    f"Tool {name!r}: {key!r} must be a named parameter with a type hint, as in "
                    f"`{key}: str`. The model needs it to call the tool."
                )
            if hints[key] is Context:
                context_names.append(key)
                continue
            # The prefix lets a parameter be called `json`, `schema` or `_id`.
            about: dict[str, Any] = {"description": notes[key]} if notes.get(key) else {}
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"arg_{key}"] = Annotated[hints[key], Field(alias=key, **about)], default
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        model.model_json_schema()
    except (NameError, TypeError, PydanticUserError) as error:
        raise UsageError(
            f"Tool {name!r} must be a function whose parameters' types can be JSON "
            f"({str(error).splitlines()[0]})."
        ) from None
    return model, context_names


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a typed function, sync or async, a tool. A parameter typed `Context` is given that."""
    if function is None:
        return lambda function: Tool(function, **options)
    return Tool(function, **options)
