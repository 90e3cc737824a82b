"""Converts between Handloom's messages and the parts of A2A, in both directions."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Literal

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import JsonValue
from pydantic_core import to_json

from handloom.user_code.plain import MEDIA_SIGNATURES
from handloom_contracts.messages import File, Media, Message

PROGRESS = "progress"
"""A status message with this in its metadata is no part of a reply."""

_EXACT = 2**53
"""A data part holds every number as a double, which rounds larger integers."""
_DEEPEST = 30
"""Protobuf stops at 100 levels, and spends three on each level of JSON."""


def parts_of(message: Message) -> list[Part]:
    parts = [Part(text=message.text)] if message.text else []
    if message.data is not None and message.data != message.text:
        parts.append(data_part(message.data))
    parts += [*map(file_part, message.media), *map(file_part, message.files)]
    return parts or [Part(text="")]


def file_part(file: Media | File) -> Part:
    return Part(raw=b64decode(file.base64), media_type=file.media_type, filename=file.name)


def data_part(data: JsonValue) -> Part:
    """Data that protobuf would damage goes as JSON text."""
    if _fits(data, _DEEPEST):
        return ParseDict({"data": data}, Part())
    return Part(text=to_json(data).decode(), media_type="application/json")


def message_of(
    role: Literal["user", "assistant", "tool"], parts: Iterable[Part], between: str = "\n"
) -> Message:
    """Several data parts make a list. A file that is given by its address is never fetched."""
    texts: list[str] = []
    data: list[JsonValue] = []
    media, files = [], []
    for part in filter(_is_said, parts):
        match part.WhichOneof("content"):
            case "text":
                texts.append(part.text)
            case "url":
                texts.append(f"[{part.filename or 'File'}]({part.url})")
            case "data":
                data.append(_with_integers(MessageToDict(part.data)))
            case "raw" if part.media_type in MEDIA_SIGNATURES:
                content, name = b64encode(part.raw).decode(), part.filename or None
                media.append(Media(media_type=part.media_type, base64=content, name=name))
            case "raw":
                name = re.sub(r"[\x00-\x1f\x7f/\\]", "_", part.filename)[-255:] or "file"
                files.append(File(name, part.raw, part.media_type))
    value = data[0] if len(data) == 1 else data or None
    text = between.join(texts)
    return Message(role=role, text=text, data=value, media=tuple(media), files=tuple(files))


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in filter(_is_said, parts))


def _is_said(part: Part) -> bool:
    """ADK sends its model's reasoning as text, with this mark."""
    mark = part.metadata.fields.get("adk_thought")
    return not (mark and mark.bool_value)


def _fits(value: JsonValue, depth: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_fits(item, depth - 1) for item in items)
    return not isinstance(value, int) or abs(value) <= _EXACT


def _with_integers(value: JsonValue) -> JsonValue:
    match value:
        case dict():
            return {key: _with_integers(item) for key, item in sorted(value.items())}
        case list():
            return list(map(_with_integers, value))
        case float() if value.is_integer() and abs(value) <= _EXACT:
            return int(value)
    return value
