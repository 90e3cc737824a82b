"""A thread as JSON Lines: a header, then its events, each after the large values that it needs."""

import io
import json
import os
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import BinaryIO, Literal

from pydantic import PositiveInt, ValidationError
from pydantic_core import from_json

from handloom.client.following import Follower
from handloom.client.history.copying import live_length
from handloom.client.history.files import reading, replacing
from handloom.core.fold import evolve
from handloom.core.thread import Thread
from handloom.engine.engine import Engine
from handloom.engine.packing import LARGEST_EVENT, digests_in
from handloom.errors import MisfitEventError, UsageError, problems
from handloom.user_code.options import is_name_character
from handloom_contracts.events import FORMAT, READABLE, Event, UnknownEventError, decode
from handloom_contracts.facts import Erased, Fact, RunRequested
from handloom_contracts.topology import walk
from handloom_contracts.values import Value

Source = str | os.PathLike[str] | BinaryIO
"""A path, or a file that is open for reading bytes."""

_ENVELOPE = 32 << 10


class _Header(Value):
    type: Literal["handloom.export"]
    format: int
    thread: str
    events: PositiveInt
    tenant: str | None = None
    """Signatures cover it. Handloom 0.1 wrote none."""


class _BlobLine(Value):
    digest: str
    body: str


async def export(engine: Engine, thread: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        async for line in export_lines(engine, thread):
            file.write(line)


async def export_lines(engine: Engine, thread: str) -> AsyncGenerator[bytes]:
    length, written = await live_length(engine, thread), set[str]()
    tenant = engine.bus.settings.tenant
    yield _line(
        _Header(type="handloom.export", format=FORMAT, thread=thread, events=length, tenant=tenant)
    )
    async for event in Follower(engine, thread).up_to(length):
        for digest in digests_in(event.data):
            if digest not in written:
                written.add(digest)
                yield await _blob_line(engine, thread, digest)
        yield event.encode() + b"\n"


async def _blob_line(engine: Engine, thread: str, digest: str) -> bytes:
    body = await engine.bus.blobs.get(thread, digest)
    return _line(_BlobLine(digest=digest, body=body.decode()))


def _line(value: Value) -> bytes:
    return value.model_dump_json().encode() + b"\n"


@dataclass
class Export:
    """It has been read whole, and found sound."""

    events: list[Event[Fact]] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    state: Thread = field(default_factory=Thread)
    tenant: str | None = None

    async def blob(self, digest: str) -> bytes:
        return self.blobs[digest]


def read_export(source: Source) -> Export:
    """Raises `UsageError`, which names the first line that is wrong."""
    if isinstance(source, str | os.PathLike):
        with reading(source) as file:
            return read_export(file)
    content = source.read()
    # Windows adds byte order marks, and its shell redirects output as UTF-16.
    encoding = json.detect_encoding(content)
    return _parsed(io.TextIOWrapper(io.BytesIO(content), encoding, errors="surrogateescape"))


def _parsed(lines: Iterable[str]) -> Export:
    export, header, number = Export(), None, 0
    try:
        for number, line in enumerate(lines, 1):  # noqa: B007
            if not line.strip():
                continue
            if header:
                _take(export, header, line.encode())
            else:
                header = _header(line.encode())
                export.tenant = header.tenant
    except UnicodeDecodeError:
        raise _refusal(number + 1, "it is cut short. Export the thread again") from None
    except UnicodeEncodeError:
        raise _refusal(number, "it is not UTF-8. Save the file as UTF-8") from None
    except UnknownEventError as error:
        raise _refusal(number, f"it holds an {error}. Upgrade Handloom to read it") from None
    except ValidationError as error:
        raise _refusal(number, f"{problems(error)}. Export the thread again") from None
    except ValueError as error:
        raise _refusal(number, str(error)) from None
    if not header:
        raise _refusal(1, "the file is empty. Make one with `handloom export`")
    if (count := len(export.events)) < header.events:
        cut = f"the file ends after {count} of its {header.events} events. Export the thread again"
        raise _refusal(number + 1, cut)
    return export


def _refusal(number: int, problem: str) -> UsageError:
    return UsageError(f"Cannot read line {number} of the export: {problem}.")


def _header(line: bytes) -> _Header:
    try:
        fields = from_json(line)
    except ValueError:
        fields = None
    if not isinstance(fields, dict) or fields.get("type") != "handloom.export":
        raise ValueError("it is not an export's header. Make the file with `handloom export`")
    if isinstance(format := fields.get("format"), int) and format not in READABLE:
        raise ValueError(f"it is of format {format}, not {FORMAT}. Upgrade Handloom to read it")
    return _Header.model_validate(fields)


def _take(export: Export, header: _Header, line: bytes) -> None:
    try:
        fields = from_json(line)
    except ValueError:
        raise ValueError("it is cut short, or is not JSON. Export the thread again") from None
    if isinstance(fields, dict) and "digest" in fields:
        blob = _BlobLine.model_validate(fields)
        export.blobs[blob.digest] = body = blob.body.encode()
        if sha256(body).hexdigest() != blob.digest:
            raise ValueError("its value does not match its digest. Export the thread again")
        return
    # What is stored must read back, and a number such as NaN would not.
    event = decode(decode(line).encode())
    if problem := _misfit(export, header, event):
        raise ValueError(f"{problem}. Export the thread again")
    try:
        export.state = evolve(export.state, event)
    except MisfitEventError:
        problem = f"its {event.data.type} event cannot follow those before it"
        raise ValueError(f"{problem}. Export the thread again") from None
    export.events.append(event)


def _is_name(text: str) -> bool:
    """A declared name, or one that a team makes from its own, such as `brief:chooser`."""
    return 0 < len(text) <= 256 and all(map(is_name_character, text.replace(":", "")))


def _misfit(export: Export, header: _Header, event: Event[Fact]) -> str | None:
    position = len(export.events) + 1
    if event.thread != header.thread:
        return "its event is of another thread than the header's"
    if position > header.events:
        return f"the header promises only {header.events} events"
    if event.position != position:
        return f"it is out of order, with position {event.position} where {position} is next"
    if isinstance(event.data, Erased):
        return "it is the tombstone of an erased thread"
    specs = walk(event.data.team) if isinstance(event.data, RunRequested) else ()
    if not all(_is_name(spec.name) for spec in specs):
        return "its team has a member whose name is not valid"
    if len(event.encode()) > LARGEST_EVENT + _ENVELOPE:
        return f"its event is over {LARGEST_EVENT >> 10} KiB"
    if any(digest not in export.blobs for digest in digests_in(event.data)):
        return "its event needs a large value that no earlier line holds"
    return None
