"""Reads the whole log in pages, and notices when it is no longer the log that was read before."""

from hashlib import blake2b
from typing import NamedTuple, Self

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored
from handloom_contracts.subjects import EventSubject

# The stream holds only events, and the server need not match a million subjects against this.
_ALL = ">"


class StaleError(Exception):
    """The database must be built again. The message says why."""


class Mark(NamedTuple):
    """The last message that a database accounts for."""

    sequence: int = 0
    subject: str = ""
    digest: bytes = b""

    @classmethod
    def of(cls, stored: Stored) -> Self:
        return cls(stored.sequence, stored.subject, blake2b(stored.body, digest_size=16).digest())


class Reader:
    def __init__(self, bus: Bus) -> None:
        self._js, self._stream, self._log = bus.js, bus.log.stream, bus.log

    async def after(self, mark: Mark) -> list[Stored]:
        """The next page. It reads the marked message again, which proves that this is its log.

        Sequences alone would not: a log that lost its tail may since have grown past the mark.
        """
        page, _ = await self._js.page(self._stream, _ALL, max(mark.sequence - 1, 0))
        if not mark.sequence:
            return page
        if page and page[0].sequence == mark.sequence:
            if Mark.of(page[0]) != mark:
                raise StaleError("it was built from another log")
            return page[1:]
        if await self.first_from(mark.sequence) == mark.sequence:
            return []  # A replica that lags has answered.
        if await self.erased_after(EventSubject.parse(mark.subject).thread, mark.sequence):
            return page
        raise StaleError("it is ahead of the log")

    async def first_from(self, sequence: int) -> int | None:
        """The first message at or past a sequence that the stream's leader has."""
        found = await self._js.next(self._stream, _ALL, sequence - 1)
        return found.sequence if found else None

    async def erased_after(self, thread: str, sequence: int) -> bool:
        return (await self._log.tombstone(thread) or 0) > sequence
