"""Calls users' functions, sync or async."""

import contextvars
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from handloom.errors import HandloomError
from handloom.redaction import redact
from handloom.user_code.threads import in_background


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        work = partial(contextvars.copy_context().run, _guarded, function, args, kwargs)
        result = await in_background(work)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"it called exit({error.code!r})") from None


def _guarded(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except StopIteration as error:
        # A future cannot hold this one, and its waiter would hang.
        raise RuntimeError("it raised StopIteration") from error


def describe(error: BaseException) -> str:
    """An exception as the log and a model see it."""
    text = str(error) if isinstance(error, HandloomError) else f"{type(error).__name__}: {error}"
    return redact(text).rstrip(": ")[:4000].encode(errors="replace").decode()
