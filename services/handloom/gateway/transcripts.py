"""A thread's views as server-sent events, for the console."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from pydantic import TypeAdapter
from sse_starlette import EventSourceResponse

from handloom.core.views.updates import Update, Updates
from handloom.errors import HandloomError
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.facts import Erased, Fact

_UPDATE = TypeAdapter(Update)
_FRAME_BYTES = 256 << 10


def transcript_stream(
    news: AsyncGenerator[Event[Fact] | Delta], thread_id: str, after: int, stored: int
) -> EventSourceResponse:
    """`news` starts at the thread's first event. Only what follows position `after` is sent.

    The events up to position `stored` are already in the log, so they share a few large frames.
    """

    async def frames() -> AsyncGenerator[bytes]:
        updates, position, batch = Updates(thread_id), 0, bytearray()
        # A reader resumes when the stream ends, and is then told the error with its status.
        with suppress(HandloomError):
            async with aclosing(news):
                async for item in news:
                    if isinstance(item, Delta):
                        if position >= max(after, stored):
                            yield b"event: delta\ndata: %b\n\n" % item.model_dump_json().encode()
                        continue
                    if isinstance(item.data, Erased):
                        return
                    position, update = item.position, updates.add(item)
                    if position <= after:
                        continue
                    batch += b'{"event":%b,"update":%b},' % (
                        item.encode(),
                        _UPDATE.dump_json(update),
                    )
                    if position >= stored or len(batch) > _FRAME_BYTES:
                        yield b"event: updates\nid: %d\ndata: [%b]\n\n" % (
                            position,
                            bytes(batch[:-1]),
                        )
                        batch.clear()

    return EventSourceResponse(frames(), sep="\n")
