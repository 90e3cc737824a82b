"""The event stream: compare-and-append on a thread, and reading it back."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

from nats.js.api import ConsumerInfo

from handloom.bus.appender import Appender
from handloom.bus.jetstream.api import EXPECTED, PAGE_BYTES, JetStream, Stored
from handloom.bus.jetstream.channel import tolerating
from handloom.bus.queue import node_consumer
from handloom.bus.thread_reader import ThreadReader
from handloom_contracts.events import Event
from handloom_contracts.facts import Erased, Fact
from handloom_contracts.subjects import COPY, NOBODY, EventSubject, Subjects, node_token

_NO_CONSUMER = 10014
_LAG_WAITS = (0.01, 0.04, 0.2, 0.75, 1, 1, 1)


class Extent(NamedTuple):
    messages: int
    last: int
    """The stream's last sequence."""


class Log:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.appender = Appender(js)
        self.stream = subjects.store("events")

    async def append(self, events: Sequence[Event[Fact]], after: int) -> tuple[int, int] | None:
        """Stores all or none, if the thread's last sequence is `after`.

        Gives the new last sequence and the bytes written, or None if the thread has moved on. That
        can be this very append, sent twice through an outage, so the caller must read back.
        """
        messages = [(self._subjects.event(*subject_of(event)), event.encode()) for event in events]
        guard = {
            EXPECTED: str(after),
            f"{EXPECTED}-Subject": self._subjects.event(events[0].thread),
        }
        sequence = await self.appender.send(messages, guard)
        return (sequence, sum(len(body) for _, body in messages)) if sequence else None

    def read(
        self,
        thread: str,
        after: int = 0,
        position: int = 0,
        last: Stored | None = None,
        *,
        most_bytes: int = PAGE_BYTES,
    ) -> AsyncIterator[Stored]:
        """The thread's messages past sequence `after`, which has `position`, and up to `last`."""
        subject = self._subjects.event(thread)
        reader = ThreadReader(self._js, self.stream, subject, after, position, most_bytes)
        return reader.read(last)

    async def tail(self, thread: str, known: int = 0) -> int:
        """The thread's last sequence, as the stream's leader knows it.

        A follower can show a write before the leader does, so it is given time to reach `known`.
        """
        for seconds in (*_LAG_WAITS, 0):
            last = await self._js.last(self.stream, self._subjects.event(thread))
            if (tail := int(last["seq"]) if last else 0) >= known:
                break
            await asyncio.sleep(seconds)
        return tail

    async def tombstone(self, thread: str) -> int | None:
        """Its sequence, if the thread has been erased."""
        last = await self._js.last(self.stream, self._subjects.event(thread, Erased.type))
        return int(last["seq"]) if last else None

    async def extent(self) -> Extent:
        state = (await self._js.manager.stream_info(self.stream)).state
        return Extent(state.messages, state.last_seq)

    async def consumer(self, to: str, release: str | None = None) -> ConsumerInfo | None:
        with tolerating(_NO_CONSUMER):
            name = node_consumer(to, release)
            found: ConsumerInfo = await self._js.manager.consumer_info(self.stream, name)
            return found
        return None

    async def consumer_start(self, to: str, release: str, others: Iterable[str | None]) -> int:
        """The sequence at which a release's consumer begins, or 0 for the start of the log.

        No release acknowledges an item before it is done, so a new one begins past them all.
        """
        if own := await self.consumer(to, release):
            return own.config.opt_start_seq or 0
        found = await asyncio.gather(*(self.consumer(to, other) for other in others))
        return max((_first_unfinished(each) for each in found if each), default=0)

    async def remove_consumers(self, to: str, releases: Iterable[str | None]) -> None:
        for release in releases:
            if await self.consumer(to, release):
                with tolerating(_NO_CONSUMER):
                    await self._js.api(
                        f"CONSUMER.DELETE.{self.stream}.{node_consumer(to, release)}"
                    )

    async def backlog(self, to: str, releases: Iterable[str | None] = (None,)) -> tuple[int, int]:
        """How many of an address's work items are untaken, and how many are in hand.

        It asks the first of `releases` that has a consumer.
        """
        for release in releases:
            if info := await self.consumer(to, release):
                return info.num_pending or 0, info.num_ack_pending or 0
        # It has never been served, so all that was addressed to it is waiting.
        stream = await self._js.manager.stream_info(self.stream, self._subjects.event(None, to=to))
        return sum((stream.state.subjects or {}).values()), 0


def _first_unfinished(consumer: ConsumerInfo) -> int:
    acknowledged = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
    return max(acknowledged + 1, consumer.config.opt_start_seq or 0)


def subject_of(event: Event[Fact]) -> EventSubject:
    """Where the event is stored. Readers accept it nowhere else."""
    if event.origin is not None:
        return EventSubject(event.thread, COPY, NOBODY, NOBODY)
    by = node_token(event.agent or NOBODY)
    return EventSubject(event.thread, event.data.type, by, event.to or NOBODY)
