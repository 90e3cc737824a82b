"""Writes a copy of a thread's events, and makes it live. A fork and an import are both this."""

from collections.abc import Awaitable, Callable, Sequence

from handloom.bus.appender import batches
from handloom.bus.bus import Bus
from handloom.client.following import Follower
from handloom.client.threads import checked_id, erased, open_thread
from handloom.core.fold import fold
from handloom.core.forking import calls_in_doubt
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.packing import digests_in
from handloom.engine.thread_log import ThreadLog
from handloom.errors import ConflictError
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, Forked
from handloom_contracts.subjects import token
from handloom_contracts.values import Value

Events = Sequence[Event[Fact]]


class Copy(Value):
    """A thread that a fork or an import made."""

    thread_id: str
    source: str
    position: int
    """How many of the source's events it began with."""


async def read_thread(engine: Engine, thread_id: str) -> list[Event[Fact]]:
    """As they are stored, with large values by reference. Empty if there is no such thread."""
    follower = Follower(engine, thread_id)
    if (state := await engine.open(thread_id).sync()).erased:
        raise erased(thread_id)
    return [event async for event in follower.up_to(state.position)]


async def live_length(engine: Engine, thread_id: str) -> int:
    """The last position of a thread that is to be copied."""
    if (state := (await open_thread(engine, thread_id)).state).copying:
        raise ConflictError(
            f"Thread {thread_id!r} is an unfinished copy. Repeat the fork or the import."
        )
    return state.position


async def copy(
    engine: Engine,
    events: Events,
    position: int,
    target: str,
    blob: Callable[[str], Awaitable[bytes]],
    *,
    ask_first: bool,
) -> Copy:
    """Copies the first `position` of `events`. It goes on from where an earlier try stopped."""
    bus, log, wanted = engine.bus, engine.open(checked_id(target)), events[:position]
    while not await _is_done(engine, log, wanted):
        if (written := log.state.position) < position:
            await _write(bus, log, wanted[written:], blob)
            continue
        run = fold(wanted).run
        live = Forked(in_doubt=calls_in_doubt(events, position), ask_first=ask_first)
        try:
            await log.commit(Proposal(run.id if run else "", run.root.path if run else "", live))
        except ConflictError:
            # The same copy, made elsewhere, was finished first.
            continue
        break
    return Copy(thread_id=target, source=events[0].thread, position=position)


def copied(events: Events) -> int:
    """How many of a thread's events are copies. They all come first."""
    return sum(event.origin is not None for event in events)


async def _is_done(engine: Engine, log: ThreadLog, wanted: Events) -> bool:
    """Raises if the thread holds anything but this copy, or a start of it."""
    if (state := await log.sync()).erased:
        # This overwrites whatever was uploaded since the tombstone.
        await log.append_owed()
        raise erased(log.id)
    there = (await read_thread(engine, log.id))[: state.position]
    count = copied(there)
    done = count < len(there)
    expected = wanted if done else wanted[:count]
    if [event.id for event in there[:count]] != [event.id for event in expected]:
        raise ConflictError(f"Thread {log.id!r} exists already. Give the copy another thread id.")
    return done


async def _write(
    bus: Bus, log: ThreadLog, events: Events, blob: Callable[[str], Awaitable[bytes]]
) -> None:
    """Stops early if anyone else writes to the thread."""
    sequence, uploaded = log.sequence, set[str]()
    for batch in batches((_moved(e, log.id) for e in events), lambda event: len(event.encode())):
        for digest in {d for event in batch for d in digests_in(event.data)} - uploaded:
            uploaded.add(await bus.blobs.put(log.id, await blob(digest)))
        if not (stored := await bus.log.append(batch, sequence)):
            return
        sequence = stored[0]


def _moved(event: Event[Fact], target: str) -> Event[Fact]:
    # It names every thread that has held it, for `erase` to find.
    lineage = {"origin": event.thread, "ancestors": " ".join(map(token, event.lineage)) or None}
    return event.model_copy(update={"thread": target, **lineage})
