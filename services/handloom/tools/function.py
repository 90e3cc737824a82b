"""Any typed Python callable as a tool."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, Generic, ParamSpec, TypeVar, Unpack, overload

import docstring_parser

from handloom.errors import UsageError
from handloom.models import ToolSchema
from handloom.tools.annotations import Scope
from handloom.tools.base import Arguments, Effect, ToolOptions, as_result
from handloom.tools.parameters import Parameters, call_by_name
from handloom.tools.resources import Resource, values_for
from handloom.user_code.callables import (
    docstring_of,
    function_name,
    is_async,
    is_unbound_method,
    layers,
    open_signature,
)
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
        if not callable(function) and not isinstance(function, classmethod):
            raise UsageError(
                f"A tool is a function, not a {type(function).__name__}. Give it without calling "
                "it, and name it with @tool(name=...)."
            )
        doc = docstring_parser.parse(docstring_of(function))
        self._notes = {parameter.arg_name: parameter.description for parameter in doc.params}
        # A partial or a wrapper of a tool must not lose that tool's approval.
        if inner := next((each for each in layers(function) if isinstance(each, Tool)), None):
            name, description = name or inner.name, description or inner.description
            options, self._notes = inner._options | options, inner._notes
        description = description or (doc.description or "").strip()
        super().__init__(name or function_name(function), description, {}, options)
        self._options: ToolOptions = options
        self._scope = Scope(function)
        self._use(function)
        try:
            self._parameters  # noqa: B018
        except UsageError as error:
            # A type that is defined further down is resolved when an agent takes the tool.
            if not self._scope.will_define(getattr(error.__cause__, "name", None)):
                raise

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """On a method, each object has its own tool. `approval` and `recover` may be methods."""

        def bound(function: Any) -> Any:
            return function.__get__(instance, owner) if is_unbound_method(function) else function

        if not self._lacks_self:
            return self
        tool = copy(self)
        tool._options = {key: bound(each) for key, each in self._options.items()}  # type: ignore[assignment]
        tool.approval = bound(self.approval)
        tool._use(bound(self.function))
        return tool

    @property
    def __wrapped__(self) -> Callable[P, R]:
        return self.function

    @property
    def schema(self) -> ToolSchema:
        if self._lacks_self:
            raise UsageError(
                f"Tool {self.name!r} is a method. Take it from an object, not from the class."
            )
        return ToolSchema(self.name, self.description, self._parameters.schema)

    @property
    def keyed(self) -> bool:
        return bool(self._parameters.context_names) and not self.read_only

    @property
    def resources(self) -> dict[str, Resource]:
        return self._parameters.resources

    def check(self, arguments: Arguments) -> None:
        self.values(arguments)

    def values(self, arguments: Arguments) -> Arguments:
        return self._parameters.values(arguments)

    def bind(self, arguments: Arguments, ctx: Context) -> Arguments:
        values = self.values(arguments) | dict.fromkeys(self._parameters.context_names, ctx)
        return values | values_for(self.resources, ctx.resources) if self.resources else values

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        values = self.bind(arguments, ctx)
        return as_result(await call_by_name(self.function, self._parameters.signature, **values))

    def _use(self, function: Callable[P, R]) -> None:
        self.function = function
        self._lacks_self = is_unbound_method(function)
        self.stoppable = is_async(function)
        if recover := self._options.get("recover"):
            self.recover = partial(call_by_name, recover, open_signature(recover))

    @cached_property
    def _parameters(self) -> Parameters:
        function: Any = self.function
        if self._lacks_self:
            function = partial(function if callable(function) else function.__func__, None)
        build = partial(Parameters, self.name, function, self._scope, self._notes)
        try:
            return self._scope.resolving(build)
        except (NameError, ImportError) as error:
            raise UsageError(
                f"Tool {self.name!r} has a type hint that cannot be resolved "
                f"({str(error).splitlines()[0]}). Import the type, or if it is local to a "
                "function, put @tool on the tool there."
            ) from error
        except (AttributeError, SyntaxError, TypeError, ValueError) as error:
            raise UsageError(
                f"Tool {self.name!r} must be a function whose parameters' types can be JSON "
                f"({str(error).splitlines()[0]})."
            ) from None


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
