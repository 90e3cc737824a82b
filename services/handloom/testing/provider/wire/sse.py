"""Server-sent events."""

from pydantic_core import to_json

from handloom.testing.provider.request import Json

PAUSE = b"\0"
"""Marks where a stream may wait or break: before each chunk, and before its ending."""


def data(payload: Json) -> bytes:
    return b"data: %b\n\n" % to_json(payload)


def event(kind: str, **fields: object) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), data({"type": kind, **fields}))
