"""Follows a thread with no gap or repeat, and with no consumer on the server.

The server repeats each stored event on a live subject, at most once. Whatever is missed there, or
dropped because the reader is slow, is read from the log.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from handloom.bus.jetstream import Stored, copy_in
from handloom.client.threads import checked_id, erased, no_thread
from handloom.engine.engine import Engine
from handloom.engine.reading import MalformedError, next_event, parse
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Erased, Fact, RunEnded, RunPaused, RunStarted

_BUFFER = 256
_PAGE_BYTES = 512 << 10
"""The most that a follower holds of the log, and again of live messages."""
_POLL = 2.0
_POLLS_A_SECOND = 100
"""Of all a connection's followers together. A poll only finds what was lost."""
_NEEDS_STATE = Asked | RunPaused | Erased

News = Event[Fact] | Delta


class Follower:
    """It holds a page of the log at most. All of a thread's followers share one folded copy."""

    def __init__(
        self, engine: Engine, thread_id: str, sequence: int = 0, position: int = 0
    ) -> None:
        self._engine, self._bus, self._thread = engine, engine.bus, checked_id(thread_id)
        self._log = engine.open(thread_id)
        self.sequence, self.position = sequence, position
        self.last_started: str | None = None
        """The run whose start it gave last."""
        self._heard: deque[Msg] = deque()
        self._heard_bytes = 0
        self._arrival = asyncio.Event()
        self._behind = self._skimmed = False
        self.skims = False
        """It does not fold, which is most of a reader's work, until an event calls for that.

        It then cannot tell an event that does not fit. If a later one shows that it took such an
        event, it raises `MalformedError`, and the thread must be read again without skimming.
        """

    @asynccontextmanager
    async def listening(self, subjects: Sequence[str]) -> AsyncIterator[None]:
        subscriptions = [await self._bus.nats.subscribe(each, cb=self._hear) for each in subjects]
        self._bus.followers += 1
        try:
            yield
        finally:
            self._bus.followers -= 1
            # The cache may hold the thread, and must learn how much it has grown.
            self._engine.keep(self._log)
            for subscription in subscriptions:
                with suppress(NatsError):
                    await subscription.unsubscribe()

    async def stored(self, last: Stored | None = None) -> AsyncIterator[Event[Fact]]:
        """The events that it has not given yet, up to `last`."""
        unread = self._bus.log.read(
            self._thread, self.sequence, self.position, last, most_bytes=_PAGE_BYTES
        )
        async for stored in unread:
            if event := await self._take(stored):
                yield event

    async def up_to(self, position: int) -> AsyncIterator[Event[Fact]]:
        """Like `stored`, up to a position that the thread is known to have reached."""
        while self.position < position:
            async for event in self.stored():
                if isinstance(event.data, Erased):
                    raise erased(self._thread)
                yield event
                if event.position >= position:
                    return
            if await self.at_end():
                raise no_thread(self._thread)

    async def ask_for_text(self) -> None:
        """Has the workers repeat what they have written so far. Call it once caught up."""
        if (run := self._log.state.run) and run.working:
            with suppress(NatsError):
                await self._bus.nats.publish(self._bus.subjects.joins(self._thread))

    async def at_end(self) -> bool:
        self._behind = await self._bus.log.tail(self._thread) > self.sequence
        return not self._behind

    async def news(self) -> AsyncIterator[News]:
        """Gives what has happened. It waits for a while, unless it was found to be behind."""
        behind, self._behind = self._behind, False
        if not self._heard and not behind:
            self._arrival.clear()
            try:
                async with asyncio.timeout(max(_POLL, self._bus.followers / _POLLS_A_SECOND)):
                    await self._arrival.wait()
            except TimeoutError:
                behind = True
        while self._heard:
            message = self._oldest_heard()
            if "Nats-Sequence" in (message.headers or ()):
                async for event in self.stored(copy_in(message)):
                    yield event
            else:
                with suppress(ValueError):
                    yield Delta.model_validate_json(message.data)
        if behind:
            async for event in self.stored():
                yield event

    async def _hear(self, message: Msg) -> None:
        self._heard.append(message)
        self._heard_bytes += len(message.data)
        while len(self._heard) > 1 and (
            len(self._heard) > _BUFFER or self._heard_bytes > _PAGE_BYTES
        ):
            self._oldest_heard()
        self._arrival.set()

    def _oldest_heard(self) -> Msg:
        self._heard_bytes -= len(self._heard[0].data)
        return self._heard.popleft()

    async def _take(self, stored: Stored) -> Event[Fact] | None:
        """None for a message that is no event of the thread. Workers pass over the same ones."""
        try:
            event = next_event(stored, self.position)
        except MalformedError:
            if self._skimmed:
                raise
            self.sequence = stored.sequence
            return None
        self.skims = self.skims and not isinstance(event.data, _NEEDS_STATE)
        if self.skims:
            self._skimmed, self.skims = True, not isinstance(event.data, RunEnded)
        elif self._log.sequence < stored.sequence:
            # Parsed again, because the reader may change its own event in place.
            await self._log.reach(stored, parse(stored))
        self.sequence = stored.sequence
        if stored.sequence in self._log.passed_over:
            return None
        self.position = event.position
        if isinstance(event.data, RunStarted):
            self.last_started = event.run
        return event
