"""Forking, exporting, importing and erasing threads."""

import asyncio
import os
import secrets
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from handloom.client.base import Part, checked_id, no_thread
from handloom.client.copying import Copy, Events, copied, copy, read_thread
from handloom.client.exports import Source, lines_of, read_export
from handloom.client.files import replacing
from handloom.client.projection import forget_erased
from handloom.core.guards import AlreadyRecordedError
from handloom.core.thread import Proposal
from handloom.engine.reading import parse
from handloom.errors import ConflictError, NotFoundError
from handloom_contracts.facts import Erased, Forked
from handloom_contracts.subjects import COPY, EventSubject
from handloom_contracts.values import Value


class Erasure(Value):
    thread_id: str
    forks: list[str]
    """The threads that still hold copies of its events. Erase those too, if they must go."""


class History(Part):
    async def fork(
        self,
        thread_id: str,
        position: int | None = None,
        new_thread_id: str | None = None,
        *,
        effects: bool = False,
    ) -> Copy:
        """A new thread that goes on from just after the event at `position`, or from the end.

        With `new_thread_id`, a fork that is repeated counts once. It asks staff before each call
        that may have an effect, unless `effects` is true.
        """
        events = await self._whole(thread_id)
        target = secrets.token_hex(6) if new_thread_id is None else new_thread_id
        if position is None:
            # The source may have grown since the try that this one repeats.
            there = await read_thread(self.bus, target)
            position = copied(there) if 0 < copied(there) < len(there) else len(events)
            position = min(position, len(events))
        if not 0 < position <= len(events):
            raise NotFoundError(f"Thread {thread_id!r} has positions 1 to {len(events)}.")
        if target == thread_id:
            raise ConflictError("A thread cannot be forked onto itself. Give another thread id.")
        blob = partial(self.bus.blobs.get, thread_id)
        return await copy(self.engine, events, position, target, blob, ask_first=not effects)

    async def export_lines(self, thread_id: str) -> AsyncGenerator[bytes]:
        """The thread as JSON Lines, large values included. Each line ends in a newline."""
        events = await self._whole(thread_id)
        async for line in lines_of(events, partial(self.bus.blobs.get, thread_id)):
            yield line

    async def export(self, thread_id: str, path: str | os.PathLike[str]) -> None:
        """Writes the thread to a file, which `import_thread` and `replay` read."""
        with replacing(path) as file:
            async for line in self.export_lines(thread_id):
                file.write(line)

    async def import_thread(
        self, source: Source, new_thread_id: str | None = None, *, effects: bool = False
    ) -> Copy:
        """Makes an export a live thread, under its own id by default. Repeated, it counts once.

        Under a new id it is a fork, and asks first unless `effects` is true. Under its own id it
        has moved, and asks first only if it did before.
        """
        export = await asyncio.to_thread(read_export, source)
        events = export.events
        target = events[0].thread if new_thread_id is None else new_thread_id
        forks = [event.data for event in events if isinstance(event.data, Forked)]
        asks = target != events[0].thread or any(last.ask_first for last in forks[-1:])
        return await copy(
            self.engine, events, len(events), target, export.blob, ask_first=asks and not effects
        )

    async def erase(self, thread_id: str) -> Erasure:
        """Overwrites the thread's content for good, and ends its run. Its id stays taken."""
        log = self.engine.open(checked_id(thread_id))
        if not (await log.sync()).position:
            raise no_thread(thread_id)
        with suppress(AlreadyRecordedError):
            await log.commit(Proposal("", "", Erased()))
        self.engine.keep(log)
        await forget_erased(self.bus)
        return Erasure(thread_id=thread_id, forks=await self._forks(thread_id))

    async def _whole(self, thread_id: str) -> Events:
        if not (events := await read_thread(self.bus, thread_id)):
            raise no_thread(thread_id)
        if events[-1].origin is not None:
            raise ConflictError(
                f"Thread {thread_id!r} is an unfinished copy. Repeat the fork or the import."
            )
        return events

    async def _forks(self, thread_id: str) -> list[str]:
        # Each copy begins with its source's first event, which has been through all its forebears.
        lineages: dict[str, tuple[str, ...]] = {}
        copies = self.bus.subjects.event(None, COPY)
        async for stored in self.bus.js.scan_all(self.bus.log.stream, copies):
            if (holder := EventSubject.parse(stored.subject).thread) not in lineages:
                with suppress(ValueError):
                    lineages[holder] = parse(stored).lineage
        return sorted(holder for holder, lineage in lineages.items() if thread_id in lineage)
