"""Cuts the log at one sequence. Every prefix of a thread is a valid state, so nothing must stop.

Large values are stored before the events that name them, and are read after the cut.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from handloom.bus import memory
from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored
from handloom.bus.parked import ParkedEvent
from handloom.bus.schedules import ScheduleStore
from handloom.client.backups import cursors, file
from handloom.engine.erasing import has_expired
from handloom.errors import NotFoundError
from handloom_contracts.facts import Erased
from handloom_contracts.memory import MemoryEvent
from handloom_contracts.subjects import EventSubject


async def save(bus: Bus, path: str | os.PathLike[str]) -> file.Summary:
    # Before the cut, so that no subscription has handled more than the backup holds.
    subscriptions = await cursors.read(bus)
    header, cut = file.Header(time=datetime.now(UTC)), (await bus.log.extent()).last
    gone = await _tombstones(bus)
    counts: dict[str, int] = {}
    with file.writing(path, header) as write:
        async for stored in bus.js.scan_all(bus.log.stream, bus.subjects.event(None)):
            if stored.sequence > cut:
                break
            thread = EventSubject.parse(stored.subject).thread
            if thread not in gone or stored.sequence == gone[thread].sequence:
                write(_entry(bus, stored))
                counts[thread] = counts.get(thread, 0) + 1
        async for record in _rest(bus, counts.keys() - gone.keys(), cut):
            write(record)
        for cursor in subscriptions:
            write(cursor)
        writers: dict[str, str | None] = {}
        async for name, body in memory.all_records(bus):
            write(file.Remembered(name=name, body=body))
            if body:
                writers[memory.slot_of(name)] = MemoryEvent.model_validate_json(body).thread

        # Some of these threads' events and values were gone before they could be read.
        gone = await _tombstones(bus)
        late = {t: last for t, last in gone.items() if last.sequence > cut}
        for thread, tombstone in late.items():
            write(_entry(bus, tombstone))
            counts[thread] = 1
        write(file.End(erased=list(late)))
    erased = {thread for thread, last in gone.items() if not has_expired(last.body)}
    forgotten = {slot for slot, thread in writers.items() if thread in erased}
    if late or forgotten:
        await asyncio.to_thread(_leave_out, path, header, late, forgotten)
    return file.Summary(time=header.time, threads=len(counts), events=sum(counts.values()))


def _leave_out(
    path: str | os.PathLike[str],
    header: file.Header,
    erased: dict[str, Stored],
    forgotten: set[str],
) -> None:
    """Writes the file again, without these keys of memory, or these threads but for tombstones."""
    with file.writing(path, header) as write:
        for record in file.records_of(path):
            match record:
                case file.Entry() if last := erased.get(EventSubject.parse(record.subject).thread):
                    if record.sequence == last.sequence:
                        write(record)
                case file.Object(thread=thread) | file.Note(note=ParkedEvent(thread=thread)) if (
                    thread in erased
                ):
                    pass
                case file.Remembered(name=name) if memory.slot_of(name) in forgotten:
                    pass
                case _:
                    write(record)


async def _rest(bus: Bus, threads: set[str], cut: int) -> AsyncIterator[file.Record]:
    async for thread, digest in bus.blobs.names():
        if thread in threads:
            try:
                yield file.Object(thread=thread, body=await bus.blobs.get(thread, digest))
            except NotFoundError:
                if not await bus.log.tombstone(thread):
                    raise
    for note in await bus.parked.all():
        if note.thread in threads and note.sequence <= cut:
            yield file.Note(note=note)
    for deployment in await bus.registry.teams():
        yield file.Team(deployment=deployment)
    for state in await ScheduleStore(bus).all():
        yield file.Schedule(state=state)


async def _tombstones(bus: Bus) -> dict[str, Stored]:
    found = bus.js.scan_all(bus.log.stream, bus.subjects.event(None, Erased.type))
    return {EventSubject.parse(stored.subject).thread: stored async for stored in found}


def _entry(bus: Bus, stored: Stored) -> file.Entry:
    subject = stored.subject.removeprefix(bus.subjects.under(""))
    return file.Entry(sequence=stored.sequence, subject=subject, body=stored.body)
