"""The event stream: compare-and-append on a thread, and reading it back."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from handloom.bus.jetstream import JetStream, RefusedError, Stored
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.subjects import COPY, NOBODY, Subjects

EXPECTED = "Nats-Expected-Last-Subject-Sequence"
BATCH_FROM = 5
"""An atomic batch has a fixed cost, which about this many single appends would match."""
LARGEST_BATCH = 500
_BATCH_BYTES = 4 << 20

T = TypeVar("T")


class Extent(NamedTuple):
    messages: int
    last: int
    """The stream's last sequence."""


class Log:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.stream = subjects.store("events")

    async def append(self, events: Sequence[Event[Fact]], after: int) -> tuple[int, int] | None:
        """Stores all or none, if the thread's last sequence is `after`.

        Gives the new last sequence and the bytes written, or None if the thread has moved on. That
        can be this very append, sent twice through an outage, so the caller must read back.
        """
        messages = [(self._subject(event), event.encode()) for event in events]
        guard = {
            EXPECTED: str(after),
            f"{EXPECTED}-Subject": self._subjects.event(events[0].thread),
        }
        sequence = await self.write(messages, guard)
        return (sequence, sum(len(body) for _, body in messages)) if sequence else None

    async def write(self, messages: list[tuple[str, bytes]], guard: dict[str, str]) -> int | None:
        """Stores all or none. Gives the last one's sequence, or None if the guard fails."""
        try:
            if len(messages) == 1:
                return await self._js.publish(*messages[0], guard)
            return await self._js.persist(lambda: self._batch(messages, guard))
        except RefusedError as error:
            if error.lost_race:
                return None
            raise

    async def _batch(self, messages: list[tuple[str, bytes]], guard: dict[str, str]) -> int:
        batch = secrets.token_hex(8)

        def headers(number: int) -> dict[str, str]:
            place = {"Nats-Batch-Id": batch, "Nats-Batch-Sequence": str(number)}
            return place | guard if number == 1 else place

        for number, (subject, body) in enumerate(messages[:-1], 1):
            await self._js.nats.publish(subject, body, headers=headers(number))
        commit = headers(len(messages)) | {"Nats-Batch-Commit": "1"}
        return int((await self._js.request(*messages[-1], commit))["seq"])

    def read(self, thread: str | None, after: int = 0) -> AsyncIterator[Stored]:
        """The messages past a stream sequence, of one thread or of all."""
        return self._js.scan(self.stream, self._subjects.event(thread), after)

    async def tail(self, thread: str) -> int:
        """The thread's last sequence, as the stream's leader knows it."""
        last = await self._js.last(self.stream, self._subjects.event(thread))
        return int(last["seq"]) if last else 0

    async def extent(self) -> Extent:
        state = (await self._js.api(f"STREAM.INFO.{self.stream}"))["state"]
        return Extent(state["messages"], state["last_seq"])

    def _subject(self, event: Event[Fact]) -> str:
        if event.origin is not None:
            return self._subjects.event(event.thread, COPY, NOBODY, NOBODY)
        by, to = event.agent or NOBODY, event.to or NOBODY
        return self._subjects.event(event.thread, event.data.type, by, to)


def batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """As many at a time as one append should take."""
    batch: list[T] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == LARGEST_BATCH or total > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
