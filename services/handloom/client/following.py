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

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored, copy_in
from handloom.core.thread import Thread
from handloom.engine.reading import MalformedError, advance
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact

_BUFFER = 256
_POLL = 2.0
_POLLS_A_SECOND = 100
"""Of all a connection's followers together. A poll only finds what was lost."""

News = Event[Fact] | Delta


class Follower:
    def __init__(
        self, bus: Bus, thread: str, sequence: int = 0, state: Thread | None = None
    ) -> None:
        self._bus, self._thread = bus, thread
        self.sequence, self.state = sequence, state or Thread()
        """It folds, so that it passes over the same messages as workers do."""
        self._heard: deque[Msg] = deque(maxlen=_BUFFER)
        self._stirred = asyncio.Event()
        self._behind = False

    @asynccontextmanager
    async def listening(self, subjects: Sequence[str]) -> AsyncIterator[None]:
        subscriptions = [await self._bus.nats.subscribe(each, cb=self._hear) for each in subjects]
        self._bus.followers += 1
        try:
            yield
        finally:
            self._bus.followers -= 1
            for subscription in subscriptions:
                with suppress(NatsError):
                    await subscription.unsubscribe()

    async def stored(self, last: Stored | None = None) -> AsyncIterator[Event[Fact]]:
        """The events that it has not given yet, up to `last`."""
        unread = self._bus.log.read(self._thread, self.sequence, self.state.position, last)
        async for stored in unread:
            if event := self._take(stored):
                yield event

    async def at_end(self) -> bool:
        self._behind = await self._bus.log.tail(self._thread) > self.sequence
        return not self._behind

    async def news(self) -> AsyncIterator[News]:
        """Gives what has happened. It waits for a while, unless it was found to be behind."""
        behind, self._behind = self._behind, False
        if not self._heard and not behind:
            self._stirred.clear()
            try:
                async with asyncio.timeout(max(_POLL, self._bus.followers / _POLLS_A_SECOND)):
                    await self._stirred.wait()
            except TimeoutError:
                behind = True
        while self._heard:
            message = self._heard.popleft()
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
        self._stirred.set()

    def _take(self, stored: Stored) -> Event[Fact] | None:
        self.sequence = stored.sequence
        try:
            self.state, event = advance(self.state, stored)
        except MalformedError:
            return None
        return event
