"""Looks through partials, methods, decorators and callable objects to the function inside."""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # A name that is imported only for type checkers must not make the signature unreadable.
    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature


def layers(function: Any) -> Iterator[Any]:
    """`function`, then what it calls, down to a plain function or a class."""
    while function is not None:
        yield function
        function = _inside(function)


def _inside(function: Any) -> Any:
    if isinstance(function, partial):
        return function.func
    if inspect.ismethod(function):
        return function.__func__
    if inspect.isclass(function):
        return None
    if hasattr(function, "__wrapped__"):
        return function.__wrapped__
    is_object = callable(function) and inspect.isfunction(type(function).__call__)
    return function.__call__ if is_object else None


def function_name(function: Any) -> str:
    """Its own name, or else that of the function or the class behind it."""
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def docstring_of(function: Any) -> str:
    inner = _inside(function)
    if inner is not None and function.__doc__ == partial.__doc__:
        return docstring_of(inner)
    of_call = inner.__doc__ if inspect.ismethod(inner) and inner.__self__ is function else None
    return inspect.cleandoc(of_call) if of_call else inspect.getdoc(function) or ""


def is_async(function: Any) -> bool:
    """Whether calling it runs none of the user's code until the result is awaited."""
    while not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)):
        if isinstance(function, partial):
            function = function.func
        elif callable(function) and inspect.isfunction(type(function).__call__):
            function = type(function).__call__
        else:
            return False
    return True


def is_unbound_method(function: Any) -> bool:
    """Whether it was written in a class, and still lacks its `self` or `cls`."""
    *outer, inner = layers(function)
    if any(isinstance(each, partial | staticmethod) or inspect.ismethod(each) for each in outer):
        return False
    scope = inner.__qualname__.rpartition(".")[0] if inspect.isfunction(inner) else ""
    if not scope or scope.endswith("<locals>") or inner.__name__ == "<lambda>":
        return False
    return next(iter(_signature(inner).parameters), None) in ("self", "cls")


def open_signature(function: Any) -> inspect.Signature:
    """The parameters that are left for the caller: none that a partial or a method has bound."""
    if inspect.ismethod(function):
        function = partial(function.__func__, function.__self__)
    if not isinstance(function, partial):
        inner = None if getattr(function, "__signature__", None) else _inside(function)
        return _signature(function) if inner is None else open_signature(inner)
    # `inspect` alone would show bound keywords, and all the rest after `update_wrapper`.
    stand_in: Any = lambda: None  # noqa: E731
    stand_in.__signature__ = open_signature(function.func)
    signature = _signature(partial(stand_in, *function.args, **function.keywords))
    left = [each for name, each in signature.parameters.items() if name not in function.keywords]
    return signature.replace(parameters=left)


def takes_keywords(function: Callable[..., Any], keywords: dict[str, Any]) -> bool:
    """A decorator's wrapper may take by position only what its function takes by name."""
    try:
        _signature(function, follow_wrapped=False).bind_partial(**keywords)
    except (TypeError, ValueError):
        return False
    return True
