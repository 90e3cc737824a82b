"""A thread's news as server-sent events. An event's id is its position, so any replica resumes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent

from handloom.client.following import News
from handloom.core.views.results import Result
from handloom.errors import HandloomError
from handloom.gateway.refusals import problem, status_of
from handloom.gateway.slow_readers import shared
from handloom_contracts.deltas import Delta

DESCRIBED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def event_stream(news: AsyncGenerator[News | Result]) -> EventSourceResponse:
    """The next item is taken only when the last has been sent, so a slow reader queues nothing."""

    async def frames() -> AsyncGenerator[bytes]:
        try:
            async with aclosing(news):
                with suppress(StopAsyncIteration):
                    while True:
                        yield _frame(await anext(news))
        except HandloomError as error:
            yield _encoded("error", problem(status_of(error), str(error)))

    return EventSourceResponse(shared(frames()), sep="\n")


def _frame(item: News | Result) -> bytes:
    if isinstance(item, Delta | Result):
        return _encoded("delta" if isinstance(item, Delta) else "result", item.model_dump_json())
    return _encoded("event", item.encode().decode(), str(item.position))


def _encoded(name: str, data: str, id: str | None = None) -> bytes:
    return ServerSentEvent(data, event=name, id=id, sep="\n").encode()
