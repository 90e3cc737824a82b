"""A thread's news as server-sent events. An event's id is its position, so any replica resumes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from pydantic_core import to_json
from sse_starlette import EventSourceResponse

from handloom.client.following import News
from handloom.core.views.results import Result
from handloom.core.views.user.items import UserItem
from handloom.errors import HandloomError
from handloom.gateway.refusals import problem, status_of
from handloom.gateway.slow_readers import shared
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event

DESCRIBED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def event_stream(news: AsyncGenerator[News | Result | UserItem]) -> EventSourceResponse:
    """The next item is taken only when the last has been sent, so a slow reader queues nothing."""

    async def frames() -> AsyncGenerator[bytes]:
        try:
            async with aclosing(news):
                with suppress(StopAsyncIteration):
                    while True:
                        yield _frame(await anext(news))
        except HandloomError as error:
            yield b"event: error\ndata: %b\n\n" % problem(status_of(error), str(error)).encode()

    return EventSourceResponse(shared(frames()), sep="\n")


def _frame(item: News | Result | UserItem) -> bytes:
    """Written by hand, as the library would copy a large one several times. JSON is one line."""
    if isinstance(item, Delta | Result):
        name = b"delta" if isinstance(item, Delta) else b"result"
        return b"event: %b\ndata: %b\n\n" % (name, to_json(item, by_alias=False))
    if isinstance(item, Event):
        return b"id: %d\nevent: event\ndata: %b\n\n" % (item.position, item.encode())
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (item.position, item.kind.encode(), to_json(item))
