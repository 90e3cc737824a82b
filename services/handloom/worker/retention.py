"""Erases the threads that finished long ago."""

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
from handloom_contracts.facts import Erased, Forked, RunEnded
from handloom_contracts.subjects import EventSubject

logger = logging.getLogger(__name__)


class Retention:
    """A finished thread ends in `run_ended` or `forked`, so only those events are looked at.

    One that is passed over needs no second look: when its thread finishes, there will be another.
    """

    def __init__(self, engine: Engine, days: float) -> None:
        self._engine, self._bus, self._age = engine, engine.bus, timedelta(days=days)
        self.period = min(60, self._age.total_seconds())
        self._seen = {RunEnded.type: 0, Forked.type: 0}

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
        if await bus.log.tail(thread) != ending.sequence:
            return
        log = self._engine.open(thread)
        if (state := await log.sync()).run or state.queue or state.erased:
            return
        stamp = Stamp(thread, "/retention", bus.clock.now(), lambda: secrets.token_hex(16))
        tombstone, _ = draft(state, Proposal("", "", Erased(expired=True)), stamp)
        # It is stored only if the ending is still the last event, so a new run is never erased.
        if await bus.log.append([tombstone.event], ending.sequence):
            logger.info("Erased thread %r, which finished over %s ago.", thread, self._age)
