"""Writes a backup into an empty tenant, once the whole file is known to be sound.

Events go back on their own subjects, in order. Workers' queues then start from the beginning,
where finished work is a no-op and open work is taken up.
"""

import asyncio
import os
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from handloom.bus import memory
from handloom.bus.appender import batches
from handloom.bus.bus import Bus
from handloom.bus.schedules import ScheduleStore
from handloom.client.backups import cursors, file
from handloom.core.drafting import app_in_charge
from handloom.core.thread import Proposal, Thread
from handloom.engine.engine import Engine
from handloom.errors import ConflictError, UnreadableError
from handloom_contracts.facts import Erased, Restored, RunEnded, RunRequested
from handloom_contracts.subjects import EventSubject
from handloom_contracts.topology import NodeSpec, walk

_IDLE = (None, RunEnded.type, Erased.type)


async def restore(engine: Engine, path: str | os.PathLike[str]) -> file.Summary:
    bus = engine.bus
    contents = await asyncio.to_thread(_Contents, bus, path)
    await _claim(bus, contents.header)
    for record in file.records_of(path):
        if isinstance(record, file.Object) and record.thread not in contents.erased:
            await bus.blobs.put(record.thread, record.body)
        elif isinstance(record, file.Remembered):
            await memory.restore_record(bus, record.name, record.body)
    base = await _write_events(bus, contents)
    for thread in contents.unfinished():
        with suppress(UnreadableError):
            await _resume(engine, thread, base + len(contents.sequences))

    def renumbered(sequence: int) -> int:
        return base + bisect_right(contents.sequences, sequence)

    deployed = {deployment.team.name for deployment in await bus.registry.teams()}
    for record in contents.small:
        match record:
            case file.Cursor():
                await cursors.place(bus, record, renumbered(record.handled) + 1)
            case file.Note(note=note) if note.thread not in contents.erased:
                subject = bus.subjects.under(note.subject.split(".", 2)[2])
                moved = {"sequence": renumbered(note.sequence), "subject": subject}
                await bus.parked.put(note.model_copy(update=moved))
            case file.Schedule(state=state):
                await ScheduleStore(bus).restore(state, bus.clock.now())
            case file.Team(deployment=deployment) if deployment.team.name not in deployed:
                await bus.registry.deploy(deployment, take_over=False)
    await bus.registry.mark_restoring("")
    return file.Summary(
        time=contents.header.time, threads=len(contents.last), events=len(contents.sequences)
    )


class _Contents:
    """What reading the whole file has shown."""

    def __init__(self, bus: Bus, path: str | os.PathLike[str]) -> None:
        self._bus, self._path = bus, path
        self.header = file.header_of(path)
        records = file.records_of(path)
        bulk = file.Entry | file.Object | file.Remembered
        self.small = [each for each in records if not isinstance(each, bulk)]
        self.erased = {t for each in self.small if isinstance(each, file.End) for t in each.erased}
        self.sequences = array("Q")
        """Those that the events had, which have gaps where threads were erased."""
        self.last: dict[str, str] = {}
        """The type of each thread's last event."""
        self._crowded: set[str] = set()
        """The threads that had a run queued behind another, so that a run's end is not theirs."""
        for entry, where in self._entries():
            self.sequences.append(entry.sequence)
            if where.type == RunRequested.type and self.last.get(where.thread) not in _IDLE:
                self._crowded.add(where.thread)
            self.last[where.thread] = where.type

    def unfinished(self) -> list[str]:
        """The threads that may have a run under way or queued."""
        return [t for t, last in self.last.items() if last not in _IDLE or t in self._crowded]

    def messages(self) -> Iterator[tuple[str, bytes]]:
        for entry, _ in self._entries():
            yield self._bus.subjects.under(entry.subject), entry.body

    def _entries(self) -> Iterator[tuple[file.Entry, EventSubject]]:
        for record in file.records_of(self._path):
            if isinstance(record, file.Entry):
                where = EventSubject.parse(record.subject)
                if where.thread not in self.erased or where.type == Erased.type:
                    yield record, where


async def _claim(bus: Bus, header: file.Header) -> None:
    """Marks the tenant, so that no worker starts and takes half a thread for a whole one."""
    tenant, mark = bus.settings.tenant, header.time.isoformat()
    earlier = await bus.registry.restoring()
    remembered = await anext(memory.all_records(bus), None)
    used = (await bus.log.extent()).messages or remembered
    if earlier != mark and (used or await cursors.read(bus)):
        raise ConflictError(
            f"Tenant {tenant!r} is not empty. Restore into a new server or data folder, or set "
            "HANDLOOM_TENANT to a new name."
        )
    await bus.registry.mark_restoring(mark)
    if await bus.registry.replicas():
        await bus.registry.mark_restoring(earlier)
        raise ConflictError(f"Tenant {tenant!r} has live workers. Stop them, and then restore.")


async def _write_events(bus: Bus, contents: _Contents) -> int:
    """Goes on from where an earlier try stopped. Gives the sequence before the first event."""
    written, last = await bus.log.extent()
    base, messages = last - written, contents.messages()
    if written:
        copied = min(written, len(contents.sequences))
        events = bus.subjects.event(None)
        there = await bus.js.next(bus.log.stream, events, base + copied - 1)
        expected = next(islice(messages, copied - 1, None), None) if copied else None
        # Only the marks of an earlier try may follow the backup's own events.
        later = bus.js.scan(bus.log.stream, events, base + copied)
        types = {EventSubject.parse(stored.subject).type async for stored in later}
        if not there or (there.subject, there.body) != expected or types - {Restored.type}:
            raise ConflictError(
                f"Something else wrote to tenant {bus.settings.tenant!r} during the restore. "
                "Stop it, and restore into a new tenant."
            )
    for batch in batches(messages, lambda message: len(message[1])):
        if not (
            stored := await bus.log.appender.send(batch, {"Nats-Expected-Last-Sequence": str(last)})
        ):
            return await _write_events(bus, contents)
        last = stored
    return base


async def _resume(engine: Engine, thread_id: str, copied_to: int) -> None:
    """Sets an open thread's timers, and marks it if the lost server may have taken it further."""
    log = engine.open(thread_id)
    thread = await log.sync()
    for time, _ in thread.alarms:
        await engine.bus.timers.set(thread_id, time, app_in_charge(thread))
    if log.sequence <= copied_to and _may_have_had_effects(thread):
        run = thread.run
        mark = Proposal(run.id if run else "", run.root.path if run else "", Restored())
        await log.commit(mark, with_owed=False)


def _may_have_had_effects(thread: Thread) -> bool:
    """Whether an agent would have gone on calling tools, with nobody's help."""
    # A timer ends a pause with nobody's help.
    if thread.copying or (thread.run and thread.run.paused and not thread.alarms):
        return False
    requests = [thread.run.request, *thread.queue] if thread.run else thread.queue
    specs = (spec for request in requests for spec in walk(request.data.team))
    return any(isinstance(spec, NodeSpec) and spec.model for spec in specs)
