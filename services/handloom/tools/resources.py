"""Pools and clients, which a process opens once and gives to the functions that name them."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import cached_property, partial
from typing import Annotated, Any, get_args, get_origin

from handloom.errors import UsageError
from handloom.tools.annotations import Scope
from handloom.user_code.callables import function_name, open_signature
from handloom.user_code.calling import call, describe

logger = logging.getLogger(__name__)

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Resource:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise UsageError(f"A resource is a function, not a {type(function).__name__}.")
        self.name, self._function = function_name(function), function
        self.needs = resources_of(function, f"Resource {self.name!r}")
        try:
            open_signature(function).bind(**self.needs)
        except TypeError as error:
            raise UsageError(
                f"Resource {self.name!r} can take only other resources, as in "
                f"`pool: Annotated[Pool, db]` ({error})."
            ) from None

    def __repr__(self) -> str:
        return f"Resource({self.name!r})"

    @cached_property
    def _factory(self) -> Callable[..., Any]:
        if inspect.isasyncgenfunction(self._function):
            return asynccontextmanager(self._function)
        if inspect.isgeneratorfunction(self._function):
            return contextmanager(self._function)
        return self._function

    @asynccontextmanager
    async def opened(self, needs: Mapping[str, object]) -> AsyncIterator[object]:
        """Its code after `yield` runs as on a clean exit, whatever has ended the worker."""
        inner = inspect.unwrap(self._factory)
        if inspect.isasyncgenfunction(inner):
            # In this very task, as a client that holds a task group must close where it opened.
            manager = self._factory(**needs)
            value = await manager.__aenter__()
            try:
                yield value
            finally:
                with self._closing():
                    await manager.__aexit__(None, None, None)
        elif inspect.isgeneratorfunction(inner):
            manager = self._factory(**needs)
            [value] = await call(lambda: [manager.__enter__()])
            try:
                yield value
            finally:
                with self._closing():
                    await call(manager.__exit__, None, None, None)
        else:
            # `call` would read to its end a value that can be iterated, so it gets it in a list.
            [value] = await call(lambda: [self._factory(**needs)])
            yield await value if inspect.iscoroutine(value) else value

    @contextmanager
    def _closing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logger.warning("Resource %r failed as it closed: %s", self.name, describe(error))


def resource(function: Callable[..., Any], /) -> Resource:
    """Makes a function that yields a pool or a client, sync or async, a resource.

    A tool or a function node takes it as `pool: Annotated[Pool, db]`. A worker opens it before it
    takes work, and runs the code after `yield` once it has drained.
    """
    return Resource(function)


class Resources:
    """The resources of one worker. With `closed`, it has only those that are `given`."""

    def __init__(self, given: Mapping[Resource, object] | None = None, *, closed: bool = False):
        self._given, self._closed = dict(given or {}), closed
        if strays := [each for each in self._given if not isinstance(each, Resource)]:
            raise UsageError(f"{strays[0]!r} is not a @resource. Write resources={{db: fake}}.")
        self.values = dict(self._given)

    @asynccontextmanager
    async def opened(self, wanted: Iterable[Resource]) -> AsyncIterator[None]:
        """Opens each once, after those that it needs, and closes them in the reverse order."""

        async def value_of(each: Resource) -> object:
            if each not in self.values:
                needs = {name: await value_of(other) for name, other in each.needs.items()}
                try:
                    self.values[each] = await stack.enter_async_context(each.opened(needs))
                except Exception as error:
                    detail = f"Resource {each.name!r} could not be opened: {describe(error)}"
                    raise UsageError(detail) from error
                stack.callback(self.values.pop, each)
            return self.values[each]

        async with AsyncExitStack() as stack:
            for each in () if self._closed else wanted:
                await value_of(each)
            yield


def values_for(named: Mapping[str, Resource], opened: Mapping[Any, object]) -> dict[str, object]:
    """The arguments for a function's resource parameters."""
    if closed := [each.name for each in named.values() if each not in opened]:
        raise UsageError(
            f"Resource {closed[0]!r} is not open here. Give a stand-in for it, as in "
            f"resources={{{closed[0]}: fake}}."
        )
    return {name: opened[each] for name, each in named.items()}


def resource_in(hint: Any) -> Resource | None:
    marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return next((mark for mark in marks if isinstance(mark, Resource)), None)


def resources_of(function: Callable[..., Any], what: str, skip: int = 0) -> dict[str, Resource]:
    """By parameter, after the first `skip`."""
    found: dict[str, Resource] = {}
    if not (parameters := list(open_signature(function).parameters.values())[skip:]):
        return found
    scope = Scope(function)
    for each in parameters:
        is_needed = each.default is each.empty and each.kind not in _VARIADIC
        try:
            hint = scope.resolving(partial(scope.type_of, each.annotation))
        except (NameError, ImportError) as error:
            if not is_needed:
                continue
            raise UsageError(
                f"{what}: the type hint of {each.name!r} cannot be resolved ({error}). Define the "
                "resource and its type above it."
            ) from None
        if named := resource_in(hint):
            found[each.name] = named
    return found
