"""Users' memory, as events on the subjects `~memory.<user>.<space>.<key>.<thread>`.

A write is a compare-and-append on its key, and then overwrites the key's older events. Before it
replaces a thread's write it leaves a receipt for that one, on `~receipt.<thread>.<write>`. So a
step that runs again always finds either its own event or its receipt, and does not write twice.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from weakref import WeakValueDictionary

from handloom.bus.bus import Bus
from handloom.bus.jetstream import EXPECTED, Stored
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom.bus.records import digest, latest, overwrite, record_subject
from handloom.errors import NotFoundError, UsageError
from handloom_contracts.events import FORMAT
from handloom_contracts.memory import MemoryEntry, MemoryEvent
from handloom_contracts.subjects import ANY

MAX_ENTRIES = 1000

_turns: WeakValueDictionary[tuple[Bus, str], asyncio.Lock] = WeakValueDictionary()
"""A process writes one user's memory in turn, so that its own writers never race."""


class StoredMemory:
    """One app's memory of one user, as `thread` or else staff see it.

    If `private`, writes go to a space of the thread's own, which hides the shared entries.
    """

    def __init__(
        self, bus: Bus, app: str, user: str, thread: str | None = None, *, private: bool = False
    ) -> None:
        self._bus, self._app, self._user = bus, app, user
        self.thread_id, self._private = thread, private
        self._shared = record_subject(bus, "memory", digest(user), digest(app))
        own = record_subject(bus, "memory", digest(user), digest(app, thread))
        self._space = own if private else self._shared

    async def get(self, key: str) -> MemoryEntry | None:
        for space in dict.fromkeys((self._space, self._shared)):
            if found := await latest(self._bus, f"{space}.{digest(key)}.*"):
                return _event(found).data
        return None

    async def entries(self) -> list[MemoryEntry]:
        last: dict[str, Stored] = {}
        for space in dict.fromkeys((self._shared, self._space)):
            async for stored in self._bus.js.scan_all(self._bus.blobs.stream, f"{space}.>"):
                last[stored.subject.split(".")[-2]] = stored
        return [entry for stored in last.values() if (entry := _event(stored).data)]

    async def write(
        self,
        key: str,
        change: Callable[[MemoryEntry | None], MemoryEntry | None],
        write_id: str,
        *,
        repeatable: bool,
    ) -> MemoryEntry | None:
        write_id, slot = digest(self.thread_id, write_id), f"{self._space}.{digest(key)}"
        async with _turns.setdefault((self._bus, self._space), asyncio.Lock()):
            await self._check_thread()
            while True:
                stored = await latest(self._bus, f"{slot}.*")
                last = _event(stored) if stored else None
                entry = last.data if last else await self.get(key) if self._private else None
                if stored and last and last.id == write_id:
                    if not repeatable or _same(change(entry), entry):
                        await self._finish(stored.sequence, slot, last)
                        return entry
                elif await self._has_receipt(write_id):
                    return entry
                event = self._event_for(write_id, change(entry))
                if event.data and not stored:
                    await self._check_room()
                if last and last.id != write_id:
                    await _leave_receipt(self._bus, last)
                if sequence := await self._append(slot, event, stored.sequence if stored else 0):
                    await self._finish(sequence, slot, event)
                    return event.data

    def _event_for(self, write_id: str, entry: MemoryEntry | None) -> MemoryEvent:
        now = self._bus.clock.now()
        return MemoryEvent(
            specversion="1.0",
            id=write_id,
            source="/memory",
            type="handloom.remembered" if entry else "handloom.forgotten",
            time=now,
            format=FORMAT,
            app=self._app,
            user=self._user,
            thread=self.thread_id,
            private=self._private,
            data=entry and entry.model_copy(update={"time": now, "thread_id": self.thread_id}),
        )

    async def _append(self, slot: str, event: MemoryEvent, after: int) -> int | None:
        guard = {EXPECTED: str(after), f"{EXPECTED}-Subject": f"{slot}.*"}
        body = event.model_dump_json(exclude_defaults=True).encode()
        with tolerating(*LOST_RACE):
            return await self._bus.js.publish(f"{slot}.{digest(event.thread)}", body, guard)
        return None

    async def _finish(self, sequence: int, slot: str, event: MemoryEvent) -> None:
        # A shared key that was forgotten leaves nothing. A private one must hide the shared entry.
        if leaves_nothing := not event.data and not event.private:
            await _leave_receipt(self._bus, event)
        await overwrite(self._bus, f"{slot}.*", sequence if leaves_nothing else sequence - 1)
        await self._check_thread()

    async def _has_receipt(self, write_id: str) -> bool:
        subject = record_subject(self._bus, "receipt", digest(self.thread_id), write_id)
        return bool(self.thread_id and await latest(self._bus, subject))

    async def _check_thread(self) -> None:
        """A step may outlive its thread's erasure by a moment, and must leave nothing behind."""
        if self.thread_id and await self._bus.log.tombstone(self.thread_id):
            await forget_thread(self._bus, self.thread_id, expired=False)
            raise NotFoundError("This thread was erased, so it can remember nothing.")

    async def _check_room(self) -> None:
        query = {"subjects_filter": f"{self._space}.>"}
        info = await self._bus.js.api(f"STREAM.INFO.{self._bus.blobs.stream}", query)
        if len(set(map(slot_of, info["state"].get("subjects") or ()))) >= MAX_ENTRIES:
            raise UsageError(
                f"This user's memory has {MAX_ENTRIES:,} entries, which is the limit. "
                "Delete some, or put several facts under one key."
            )


async def forget_thread(bus: Bus, thread: str, *, expired: bool) -> None:
    """Removes what the thread wrote. One that has only `expired` keeps its shared entries."""
    written = record_subject(bus, "memory", ANY, ANY, ANY, digest(thread))
    async for stored in bus.js.scan_all(bus.blobs.stream, written):
        if not expired or _event(stored).private:
            await overwrite(bus, f"{slot_of(stored.subject)}.*", stored.sequence)
    await overwrite(bus, record_subject(bus, "receipt", digest(thread), ANY))


async def forget_user(bus: Bus, user: str) -> int:
    """Removes all that any app remembers of the user. Gives the number of entries."""
    everything = record_subject(bus, "memory", digest(user), ">")
    found = bus.js.scan_all(bus.blobs.stream, everything)
    slots = {slot_of(stored.subject): bool(_event(stored).data) async for stored in found}
    await overwrite(bus, everything)
    return sum(slots.values())


async def all_records(bus: Bus) -> AsyncIterator[tuple[str, bytes]]:
    """Every event and then every receipt, each under a name that holds no tenant."""
    for kind in ("memory", "receipt"):
        async for stored in bus.js.scan_all(bus.blobs.stream, record_subject(bus, kind, ">")):
            yield stored.subject.partition(".~")[2], stored.body


async def restore_record(bus: Bus, name: str, body: bytes) -> None:
    """Takes what `all_records` gave, in the same order. Repeating them all changes nothing."""
    subject = record_subject(bus, *name.split("."))
    sequence = await bus.js.publish(subject, body)
    await overwrite(bus, f"{slot_of(subject)}.*" if body else subject, sequence - 1)


def slot_of(subject: str) -> str:
    """What the subjects of one key's events have in common."""
    return subject.rpartition(".")[0]


async def _leave_receipt(bus: Bus, event: MemoryEvent) -> None:
    if event.thread:
        subject = record_subject(bus, "receipt", digest(event.thread), event.id)
        if not await bus.log.tombstone(event.thread):
            await bus.js.publish(subject, b"")


def _event(stored: Stored) -> MemoryEvent:
    return MemoryEvent.model_validate_json(stored.body)


def _same(one: MemoryEntry | None, other: MemoryEntry | None) -> bool:
    return one.value == other.value if one and other else one is other
