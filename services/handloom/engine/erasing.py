"""Overwrites what is stored of a thread that has its tombstone.

A purge would leave the bytes on disk, so messages are deleted one by one. Any number of processes
may do this at once, and any may take over from one that died.
"""

import asyncio
from base64 import b64decode
from collections.abc import Callable, Sequence
from contextlib import suppress

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored
from handloom.bus.memory import forget_thread
from handloom.bus.vault import Vault
from handloom.engine.packing import digests_in
from handloom_contracts.events import decode
from handloom_contracts.facts import Erased, Fact
from handloom_contracts.subjects import token

_AT_ONCE = 4
"""The server deletes one at a time, so more would only queue ahead of other threads' appends."""


async def wipe(bus: Bus, thread: str, refused: Sequence[Fact]) -> None:
    """`refused` are the facts that this process uploaded values for, and could not append."""
    subjects, name = bus.subjects, token(thread)
    if not (tombstone := await bus.js.last(bus.log.stream, subjects.event(thread, Erased.type))):
        return
    kept = tombstone["seq"]
    # A thread that has expired can still be erased, and that reaches its memory too.
    asked = any(isinstance(fact, Erased) for fact in refused)
    await forget_thread(
        bus, thread, expired=has_expired(b64decode(tombstone.get("data", ""))) and not asked
    )
    await Vault(bus, thread).delete()
    await _clear(bus, bus.log.stream, subjects.event(thread), lambda event: event.sequence == kept)
    await _clear_blobs(bus, thread, {digest for fact in refused for digest in digests_in(fact)})
    await _clear(bus, bus.timers.stream, subjects.under("timer", name, ">"))
    await _clear(bus, bus.timers.stream, subjects.under("due", name))
    await _clear(bus, bus.timers.stream, subjects.under("due", name, ">"))
    # The tombstone's own notes stay: a subscriber that failed on it still has copies to remove.
    notes = subjects.under("parked", name, ">")
    await _clear(bus, bus.parked.stream, notes, lambda note: note.subject.endswith(f".{kept}"))
    bus.blobs.forget(thread)


def has_expired(tombstone: bytes) -> bool:
    """Whether retention wrote it."""
    with suppress(ValueError):
        return bool(getattr(decode(tombstone).data, "expired", False))
    return False


async def _clear_blobs(bus: Bus, thread: str, digests: set[str]) -> None:
    stream, chunks = bus.blobs.stream, bus.blobs.chunks(thread)
    # An object's description can be found only through its chunks, so it goes first.
    async for chunk in bus.js.scan_all(stream, chunks):
        digests.add(chunk.subject.rsplit(".", 2)[1])
    for digest in digests:
        await _clear(bus, stream, bus.blobs.meta(thread, digest))
    await _clear(bus, stream, chunks)


async def _clear(
    bus: Bus, stream: str, subject: str, keep: Callable[[Stored], bool] = lambda _: False
) -> None:
    # Newest first, so that what a reader still finds of a thread is a prefix, which folds.
    found = [each.sequence async for each in bus.js.scan_all(stream, subject) if not keep(each)]
    found.reverse()
    for start in range(0, len(found), _AT_ONCE):
        await asyncio.gather(*(bus.js.delete(stream, n) for n in found[start : start + _AT_ONCE]))
