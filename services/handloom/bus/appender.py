"""Group commit: appends that arrive while one is in flight are sent together.

The server syncs its disk once for each message, but only once for an atomic batch, which has a
fixed cost instead. So a quiet process sends single messages, and a busy one sends batches.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from handloom.bus.jetstream import JetStream
from handloom.bus.jetstream.channel import LOST_RACE, DeniedError, OutageError, RefusedError

T = TypeVar("T")

BATCH_FROM = 8
"""A batch costs about as much as this many single messages."""
LARGEST_BATCH = 500
_BATCH_BYTES = 4 << 20


class _Append(NamedTuple):
    messages: Sequence[tuple[str, bytes]]
    guard: dict[str, str]
    done: asyncio.Future[int | None]

    @property
    def size(self) -> int:
        return sum(len(body) for _, body in self.messages)


class Appender:
    def __init__(self, js: JetStream) -> None:
        self._js = js
        self._waiting: list[_Append] = []
        self._sender: asyncio.Task[None] | None = None

    async def send(
        self, messages: Sequence[tuple[str, bytes]], guard: dict[str, str]
    ) -> int | None:
        """Stores all or none. Gives the last one's sequence, or None if the guard fails."""
        for _, body in messages:
            self._js.check_size(body)
        loop = asyncio.get_running_loop()
        self._waiting.append(append := _Append(messages, guard, loop.create_future()))
        self._sender = self._sender or loop.create_task(self._send_waiting())
        return await append.done

    async def _send_waiting(self) -> None:
        while self._waiting:
            group = next(batches(self._waiting, lambda a: a.size, lambda a: len(a.messages)))
            del self._waiting[: len(group)]
            if len(group) == 1 or sum(len(each.messages) for each in group) >= BATCH_FROM:
                await self._store(group)
            else:
                await self._store_apart(group)
        self._sender = None

    async def _store_apart(self, group: Sequence[_Append]) -> None:
        await asyncio.gather(*(self._store([append]) for append in group))

    async def _store(self, group: Sequence[_Append]) -> None:
        try:
            last: int | None = await self._js.persist(lambda: self._publish(group))
        except Exception as error:
            if isinstance(error, RefusedError | DeniedError) and len(group) > 1:
                # A batch is refused whole, and does not say which guard failed.
                return await self._store_apart(group)
            if not (isinstance(error, RefusedError) and error.code in LOST_RACE):
                for append in (each for each in group if not each.done.done()):
                    append.done.set_exception(error)
            last = None
        for append in reversed(group):
            if not append.done.done():
                append.done.set_result(last)
            last = last and last - len(append.messages)
        return None

    async def _publish(self, group: Sequence[_Append]) -> int:
        *earlier, (subject, body, headers) = [
            (subject, body, {} if number else append.guard)
            for append in group
            for number, (subject, body) in enumerate(append.messages)
        ]
        if earlier:
            batch = {"Nats-Batch-Id": secrets.token_hex(8)}
            for number, (to, data, guard) in enumerate(earlier, 1):
                place = {"Nats-Batch-Sequence": str(number)}
                await self._js.nats.publish(to, data, headers=guard | batch | place)
            commit = {"Nats-Batch-Sequence": str(len(earlier) + 1), "Nats-Batch-Commit": "1"}
            headers = headers | batch | commit
        try:
            return await self._js.write(subject, body, headers)
        except OutageError:
            self._js.check_allowed(to for to, _, _ in earlier)
            raise


def batches(
    items: Iterable[T], size: Callable[[T], int], count: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """As many at a time as one batch should take, given each one's bytes and messages."""
    batch: list[T] = []
    total = messages = 0
    for item in items:
        batch.append(item)
        total, messages = total + size(item), messages + count(item)
        if messages >= LARGEST_BATCH or total > _BATCH_BYTES:
            yield batch
            batch, total, messages = [], 0, 0
    if batch:
        yield batch
