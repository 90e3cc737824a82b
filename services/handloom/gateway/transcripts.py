"""A thread's views as server-sent events, for the console."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from pydantic import TypeAdapter
from sse_starlette import EventSourceResponse

from handloom.client.threads import erased
from handloom.core.views.updates import Update, Updates
from handloom.errors import HandloomError
from handloom.gateway.slow_readers import shared
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.facts import Erased, Fact

_UPDATE = TypeAdapter(Update)
_FRAME_BYTES = 64 << 10


def transcript_stream(
    news: AsyncGenerator[Event[Fact] | Delta], thread_id: str, after: int, stored: int
) -> EventSourceResponse:
    """`news` starts at the thread's first event. Only what follows position `after` is sent."""

    async def frames() -> AsyncGenerator[bytes]:
        framer = _Framer(thread_id, after, stored)
        # A reader resumes when the stream ends, and is then told the error with its status.
        with suppress(HandloomError, StopAsyncIteration):
            async with aclosing(news):
                while True:
                    if framer.add(await anext(news)):
                        yield framer.pop()

    return EventSourceResponse(shared(frames()), sep="\n")


class _Framer:
    """The events up to position `stored` are already in the log, so many can share a frame."""

    def __init__(self, thread_id: str, after: int, stored: int) -> None:
        self._updates, self._after, self._stored = Updates(thread_id), after, stored
        self._position, self._batch, self._delta = 0, bytearray(), b""

    def add(self, news: Event[Fact] | Delta) -> bool:
        """Whether a frame is ready."""
        if isinstance(news, Delta):
            if self._position >= max(self._after, self._stored):
                self._delta = news.model_dump_json().encode()
            return bool(self._delta)
        if isinstance(news.data, Erased):
            raise erased(news.thread)
        self._position, update = news.position, self._updates.add(news)
        if news.position <= self._after:
            return False
        self._batch += b',{"event":%b,"update":%b}' % (news.encode(), _UPDATE.dump_json(update))
        return news.position >= self._stored or len(self._batch) > _FRAME_BYTES

    def pop(self) -> bytes:
        """Keeps no reference to the frame, so that stalled readers can share one copy."""
        delta, batch = self._delta, self._batch
        self._delta, self._batch = b"", bytearray()
        if delta:
            return b"event: delta\ndata: %b\n\n" % delta
        return b"event: updates\nid: %d\ndata: [%b]\n\n" % (self._position, bytes(batch[1:]))
