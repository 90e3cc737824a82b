"""Erases a thread, and finds the forks that still hold its events."""

from contextlib import suppress

from handloom.bus.bus import Bus
from handloom.client.projection import forget_erased
from handloom.client.threads import checked_id, no_thread
from handloom.core.guards import AlreadyRecordedError
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.reading import parse
from handloom_contracts.facts import Erased
from handloom_contracts.subjects import COPY, EventSubject
from handloom_contracts.values import Value


class Erasure(Value):
    thread_id: str
    forks: list[str]
    """The threads that still hold copies of its events. Erase those too, if they must go."""


async def erase(engine: Engine, thread_id: str) -> Erasure:
    log = engine.open(checked_id(thread_id))
    if not (await log.sync()).position:
        raise no_thread(thread_id)
    with suppress(AlreadyRecordedError):
        await log.commit(Proposal("", "", Erased()))
    engine.keep(log)
    await forget_erased(engine.bus)
    return Erasure(thread_id=thread_id, forks=await _forks(engine.bus, thread_id))


async def _forks(bus: Bus, thread_id: str) -> list[str]:
    # The first event of a copy names every thread that it was copied through.
    lineages: dict[str, tuple[str, ...]] = {}
    copies = bus.subjects.event(None, COPY)
    async for stored in bus.js.scan_all(bus.log.stream, copies):
        if (holder := EventSubject.parse(stored.subject).thread) not in lineages:
            with suppress(ValueError):
                lineages[holder] = parse(stored).lineage
    return sorted(holder for holder, lineage in lineages.items() if thread_id in lineage)
