"""Turns what users' functions return into messages."""

import math
from typing import Any, Literal

from pydantic_core import PydanticSerializationError, to_jsonable_python

from handloom.errors import UsageError
from handloom_contracts.messages import Media, Message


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
