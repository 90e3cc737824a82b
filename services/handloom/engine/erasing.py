"""Overwrites what is stored of a thread that has its tombstone.

A purge would leave the bytes on disk, so messages are deleted one by one. Any number of processes
may do this at once, and any may take over from one that died.
"""

import asyncio
from collections.abc import Callable, Iterable

from handloom.bus.blobs import Blobs
from handloom.bus.jetstream import JetStream, Stored
from handloom.bus.log import Log
from handloom.engine.packing import digests_in
from handloom_contracts.facts import Fact
from handloom_contracts.subjects import Subjects, token

_AT_ONCE = 4
"""The server deletes one at a time, so more would only queue ahead of other threads' appends."""


class Eraser:
    def __init__(self, js: JetStream, subjects: Subjects, log: Log, blobs: Blobs) -> None:
        self._js, self._subjects, self._log, self._blobs = js, subjects, log, blobs

    async def wipe(self, thread: str, refused: Iterable[Fact]) -> None:
        """`refused` are the facts that this process uploaded values for, and could not append."""
        if not (kept := await self._log.tombstone(thread)):
            return
        subjects, events, name = self._subjects, self._log.stream, token(thread)
        await self._clear(events, subjects.event(thread), lambda event: event.sequence == kept)
        await self._clear_blobs(thread, {digest for fact in refused for digest in digests_in(fact)})
        await self._clear(subjects.store("timers"), subjects.under("timer", name, ">"))
        await self._clear(subjects.store("timers"), subjects.under("due", name))
        # A subscriber that failed on the tombstone itself may still have copies to remove.
        parked, notes = subjects.store("parked"), subjects.under("parked", name, ">")
        await self._clear(parked, notes, lambda note: note.subject.endswith(f".{kept}"))
        self._blobs.forget(thread)

    async def _clear_blobs(self, thread: str, digests: set[str]) -> None:
        stream, chunks = self._blobs.stream, self._blobs.chunks(thread)
        # An object's description can be found only through its chunks, so it goes first.
        async for chunk in self._js.scan_all(stream, chunks):
            digests.add(chunk.subject.rsplit(".", 2)[1])
        for digest in digests:
            await self._clear(stream, self._blobs.meta(thread, digest))
        await self._clear(stream, chunks)

    async def _clear(
        self, stream: str, subject: str, keep: Callable[[Stored], bool] = lambda _: False
    ) -> None:
        found = self._js.scan_all(stream, subject)
        # Newest first, so that what a reader still finds of a thread is a prefix, which folds.
        doomed = [each.sequence async for each in found if not keep(each)][::-1]
        for start in range(0, len(doomed), _AT_ONCE):
            some = doomed[start : start + _AT_ONCE]
            await asyncio.gather(*(self._js.delete(stream, sequence) for sequence in some))
