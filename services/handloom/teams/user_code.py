"""Calls users' functions, sync or async, and turns what they give into messages."""

import contextvars
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from pydantic_core import PydanticSerializationError, to_jsonable_python

from handloom.errors import HandloomError, UsageError
from handloom.redaction import redact
from handloom.teams.background import in_background
from handloom_contracts.messages import Media, Message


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


def jsonable(value: object) -> Any:
    try:
        return to_jsonable_python(value, inf_nan_mode="null")
    except (PydanticSerializationError, ValueError) as error:
        raise UsageError(
            f"A {type(value).__name__} cannot be stored ({error}). "
            "Give text, a pydantic model, a dataclass or plain JSON."
        ) from None


def is_finite(value: object) -> bool:
    """Whether plain data is free of NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict | list | tuple | set | frozenset):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def as_message(role: Literal["user", "assistant", "tool"], value: object, **where: Any) -> Message:
    if isinstance(value, str):
        return Message(role=role, text=value, **where)
    if isinstance(value, Media):
        return Message(role=role, media=(value,), **where)
    if isinstance(value, Message):
        return Message(role=role, text=value.text, data=value.data, media=value.media, **where)
    return Message(role=role, data=jsonable(value), **where)
