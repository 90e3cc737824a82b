"""A backup is JSON Lines under gzip, whose checksum shows any damage.

It names no tenant, and holds nothing that the log implies: no timers, queues or projection.
"""

import gzip
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter

from handloom.bus.parked import ParkedEvent
from handloom.bus.registry import Deployment
from handloom.client.history.files import reading, replacing
from handloom.errors import UsageError
from handloom_contracts.events import FORMAT, READABLE
from handloom_contracts.schedules import ScheduleState
from handloom_contracts.values import Value


class _Record(Value):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Header(_Record):
    type: Literal["handloom.backup"] = "handloom.backup"
    format: int = FORMAT
    time: AwareDatetime


class Entry(_Record):
    """A message of the log."""

    type: Literal["event"] = "event"
    sequence: int
    subject: str = Field(pattern=r"^event(\.[^ \t\r\n.]+){4}$")
    """What follows `handloom.<tenant>.`"""
    body: bytes


class Object(_Record):
    type: Literal["blob"] = "blob"
    thread: str
    body: bytes


class Remembered(_Record):
    """An event of a user's memory, or with no body the receipt of a write."""

    type: Literal["memory"] = "memory"
    name: str = Field(pattern=r"^(memory(\.[0-9a-f]{32}){4}|receipt(\.[0-9a-f]{32}){2})$")
    body: bytes


class Team(_Record):
    type: Literal["team"] = "team"
    deployment: Deployment


class Schedule(_Record):
    type: Literal["schedule"] = "schedule"
    state: ScheduleState


class Note(_Record):
    type: Literal["parked"] = "parked"
    note: ParkedEvent


class Cursor(_Record):
    """A named subscription."""

    type: Literal["subscription"] = "subscription"
    name: str
    handled: int
    """The sequence up to which it has finished with every event."""
    config: dict[str, Any]


class End(_Record):
    type: Literal["end"] = "end"
    erased: list[str]
    """Threads that were erased while the backup was written. Only their tombstones count."""


Record = Entry | Object | Remembered | Team | Schedule | Note | Cursor | End


class Summary(Value):
    """What a backup holds."""

    time: AwareDatetime
    threads: int
    events: int


@contextmanager
def writing(path: str | os.PathLike[str], header: Header) -> Iterator[Callable[[Record], None]]:
    with replacing(path) as file, gzip.GzipFile("", "wb", 1, file) as packed:

        def write(record: Header | Record) -> None:
            packed.write(record.model_dump_json().encode() + b"\n")

        write(header)
        yield write


def header_of(path: str | os.PathLike[str]) -> Header:
    with _unpacked(path) as lines:
        header = Header.model_validate_json(lines.readline(4096))
    if header.format not in READABLE:
        raise UsageError(f"{path} is of format {header.format}. Upgrade Handloom to restore it.")
    return header


def records_of(path: str | os.PathLike[str]) -> Iterator[Record]:
    """The file is known to be sound only once they have all been read."""
    adapter = TypeAdapter[Record](Annotated[Record, Field(discriminator="type")])
    record = None
    with _unpacked(path) as lines:
        lines.readline()
        for line in lines:
            yield (record := adapter.validate_json(line))
        if not isinstance(record, End):
            raise EOFError


@contextmanager
def _unpacked(path: str | os.PathLike[str]) -> Iterator[gzip.GzipFile]:
    try:
        with reading(path) as file, gzip.GzipFile(fileobj=file) as lines:
            yield lines
    except (OSError, EOFError, zlib.error, ValueError):
        raise UsageError(
            f"{path} is damaged or cut short, or was not made by `handloom backup`. "
            "Use another copy."
        ) from None
