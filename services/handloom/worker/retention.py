"""Erases an app's threads that finished long ago. A thread belongs to the app of its first run."""

import logging
import secrets
from contextlib import suppress
from datetime import timedelta

from handloom.bus.jetstream import Stored
from handloom.core.drafting import Stamp, draft
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.reading import MalformedError, parse
from handloom.errors import UnreadableError
from handloom_contracts.events import UnknownEventError
from handloom_contracts.facts import Erased, Forked, RunEnded, RunRequested, Signalled, Withdrawn
from handloom_contracts.subjects import EventSubject

logger = logging.getLogger(__name__)


class Retention:
    """Only the events that a finished thread can end in are looked at.

    One that is passed over needs no second look: when its thread finishes, there will be another.
    """

    def __init__(self, engine: Engine, app: str, days: float) -> None:
        self._app = app
        self._engine, self._bus, self._age = engine, engine.bus, timedelta(days=days)
        self.period = min(60, self._age.total_seconds())
        self._seen = {ending.type: 0 for ending in (RunEnded, Forked, Withdrawn, Signalled)}

    async def sweep(self) -> None:
        bus, cutoff = self._bus, self._bus.clock.now() - self._age
        for type in self._seen:
            endings = bus.subjects.event(None, type)
            while ending := await bus.js.next(bus.log.stream, endings, self._seen[type]):
                with suppress(MalformedError, UnknownEventError, UnreadableError):
                    if parse(ending).time > cutoff:
                        break
                    await self._expire(ending)
                self._seen[type] = ending.sequence

    async def _expire(self, ending: Stored) -> None:
        bus, thread = self._bus, EventSubject.parse(ending.subject).thread
        if await bus.log.tail(thread) != ending.sequence or not await self._is_ours(thread):
            return
        log = self._engine.open(thread)
        if (state := await log.sync()).run or state.queue or state.pending or state.erased:
            return
        stamp = Stamp(thread, "/retention", bus.clock.now(), lambda: secrets.token_hex(16))
        tombstone, _ = draft(state, Proposal("", "", Erased(expired=True)), stamp)
        # It is stored only if the ending is still the last event, so a new run is never erased.
        if await bus.log.append([tombstone.event], ending.sequence):
            logger.info("Erased thread %r, which finished over %s ago.", thread, self._age)

    async def _is_ours(self, thread: str) -> bool:
        bus, after = self._bus, 0
        while stored := await bus.js.next(bus.log.stream, bus.subjects.event(thread), after):
            with suppress(MalformedError):
                if isinstance(fact := parse(stored).data, RunRequested):
                    return fact.app == self._app
            after = stored.sequence
        return False
