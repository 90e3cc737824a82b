"""Turns what users' functions return into messages."""

import math
from collections.abc import Callable
from typing import Any, Literal

from pydantic_core import from_json, to_json, to_jsonable_python

from handloom.errors import UsageError
from handloom.user_code.plain import MEDIA_SIGNATURES, plain
from handloom_contracts.messages import File, Media, Message

MAX_FILES = 100
_FILE_FIELDS = File.model_fields.keys()


def jsonable(value: object) -> Any:
    return _converted(value, _readable_json)


def is_finite(value: object) -> bool:
    """Whether plain data is free of NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict | list | tuple | set | frozenset):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def as_message(role: Literal["user", "assistant", "tool"], value: object, **where: Any) -> Message:
    if isinstance(value, Message):
        said = {
            name: getattr(value, name) for name in ("text", "user_text", "data", "media", "files")
        }
        return Message(role=role, **said, **where)
    if isinstance(value, str):
        return Message(role=role, text=value, **where)
    data = _converted(value, plain)
    parts = data if isinstance(data, list) else [data]
    files: list[File] = []
    named = _detach_files(data, files)
    if len(files) > MAX_FILES:
        raise UsageError(f"A result may have {MAX_FILES} files at most. Put them in an archive.")
    where["files"] = tuple(files)
    media = [part for part in parts if isinstance(part, Media)]
    if (media or files) and all(isinstance(p, str | Media) or _is_file(p) for p in parts):
        lines = [part for part in parts if isinstance(part, str)]
        if role == "tool":
            lines += [file.label for file in files]
        text = "\n".join(lines or [file.name for file in files])
        return Message(role=role, text=text, media=tuple(media), **where)
    data = named
    # Only a model reads a tool's data. Code reads other data, and needs its fields as they were.
    if media or role == "tool":
        data = _detach_media(data, media := [])
    if data is None and value is not None:
        return Message(role=role, text="null", **where)
    return Message(role=role, data=jsonable(data), media=tuple(media), **where)


def _is_file(data: Any) -> bool:
    """A `File` is a dict by now, as every pydantic model is."""
    return isinstance(data, dict) and data.keys() == _FILE_FIELDS


def _detach_files(data: Any, found: list[File]) -> Any:
    """Moves each file to `found`, and leaves its name in its place."""
    if _is_file(data):
        found.append(File(**data))
        return found[-1].name
    if isinstance(data, dict):
        return {key: _detach_files(item, found) for key, item in data.items()}
    return [_detach_files(item, found) for item in data] if isinstance(data, list) else data


def _detach_media(data: Any, found: list[Media]) -> Any:
    """Moves each image or PDF to `found`, and leaves its number in its place."""
    if isinstance(data, list):
        return [_detach_media(item, found) for item in data]
    if isinstance(data, dict):
        # A field of a pydantic model is a dict by now.
        if data.keys() != Media.model_fields.keys() or data["media_type"] not in MEDIA_SIGNATURES:
            return {key: _detach_media(item, found) for key, item in data.items()}
        data = Media(**data)
    if not isinstance(data, Media):
        return data
    found.append(data)
    return f"(attachment {len(found)})"


def _readable_json(value: object) -> Any:
    data = to_jsonable_python(value, inf_nan_mode="null")
    from_json(to_json(data))  # A huge integer can be written, but not read back.
    return data


def _converted(value: object, convert: Callable[[object], Any]) -> Any:
    try:
        return convert(value)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"A {type(value).__name__} cannot be stored ({error}). "
            "Give text, a pydantic model, a dataclass or plain JSON."
        ) from None
