"""Erases a thread, or all that is stored of a person."""

from contextlib import suppress

from pydantic_core import to_json

from handloom.bus.bus import Bus
from handloom.bus.memory import forget_user
from handloom.client.projection import forget_erased
from handloom.client.threads import checked_id, no_thread
from handloom.core.guards import AlreadyRecordedError
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.reading import parse
from handloom.errors import UsageError
from handloom_contracts.facts import Erased, RunRequested
from handloom_contracts.subjects import COPY, EventSubject
from handloom_contracts.values import Value


class Erasure(Value):
    thread_id: str
    forks: list[str]
    """The threads that still hold copies of its events. Erase those too, if they must go."""


class UserErasure(Value):
    user: str
    threads: list[str]
    """Those that the person owned, forks included."""
    memories: int
    """How many entries of their memory were left after that, and have now gone too."""


async def erase(engine: Engine, thread_id: str) -> Erasure:
    await _erase(engine, checked_id(thread_id))
    await forget_erased(engine.bus)
    return Erasure(thread_id=thread_id, forks=await _forks(engine.bus, thread_id))


async def erase_user(engine: Engine, user: str) -> UserErasure:
    if not (isinstance(user, str) and user):
        raise UsageError("Say whom to erase, by the `user` that their runs were given.")
    erased: set[str] = set()
    # A thread may be started or forked meanwhile.
    while found := await _owned_by(engine, user) - erased:
        for thread_id in found:
            await _erase(engine, thread_id)
        erased |= found
    memories = await forget_user(engine.bus, user)
    await forget_erased(engine.bus)
    return UserErasure(user=user, threads=sorted(erased), memories=memories)


async def _owned_by(engine: Engine, user: str) -> set[str]:
    """Read from the log itself, as no projector may be running."""
    bus, named, name = engine.bus, set(), to_json(user)
    for kind in (RunRequested.type, COPY):
        async for stored in bus.js.scan_all(bus.log.stream, bus.subjects.event(None, kind)):
            with suppress(ValueError):
                if name in stored.body and (event := parse(stored)).user == user:
                    named.add(event.thread)
    # Only the fold knows whether such an event counted. An erasure that was cut off goes on.
    return {
        thread_id
        for thread_id in named
        if (state := await engine.open(thread_id).sync()).owner == user or state.erased
    }


async def _erase(engine: Engine, thread_id: str) -> None:
    log = engine.open(thread_id)
    if not (await log.sync()).position:
        raise no_thread(thread_id)
    with suppress(AlreadyRecordedError):
        await log.commit(Proposal("", "", Erased()))
    engine.keep(log)


async def _forks(bus: Bus, thread_id: str) -> list[str]:
    # The first event of a copy names every thread that it was copied through.
    lineages: dict[str, tuple[str, ...]] = {}
    copies = bus.subjects.event(None, COPY)
    async for stored in bus.js.scan_all(bus.log.stream, copies):
        if (holder := EventSubject.parse(stored.subject).thread) not in lineages:
            with suppress(ValueError):
                lineages[holder] = parse(stored).lineage
    return sorted(holder for holder, lineage in lineages.items() if thread_id in lineage)
