"""A typed Python function as a tool."""

import inspect
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    Generic,
    ParamSpec,
    TypeVar,
    Unpack,
    get_type_hints,
    overload,
)

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model

from handloom.errors import UsageError
from handloom.tools.base import Arguments, Effect, ToolOptions, as_result, schema_of, validated
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom_contracts.messages import Message

P = ParamSpec("P")
R = TypeVar("R")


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
