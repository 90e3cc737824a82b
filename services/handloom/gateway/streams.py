"""A thread's news as server-sent events. An event's id is its position, so any replica resumes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent

from handloom.client.following import News
from handloom.core.views.results import Result
from handloom.errors import HandloomError
from handloom.gateway.refusals import problem, status_of
from handloom_contracts.deltas import Delta

DESCRIBED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def event_stream(news: AsyncGenerator[News | Result]) -> EventSourceResponse:
    """The next item is taken only when the last has been sent, so a slow reader queues nothing."""

    async def frames() -> AsyncGenerator[ServerSentEvent]:
        try:
            async with aclosing(news):
                async for item in news:
                    yield _frame(item)
        except HandloomError as error:
            yield ServerSentEvent(problem(status_of(error), str(error)), event="error")

    return EventSourceResponse(frames(), sep="\n")


def _frame(item: News | Result) -> ServerSentEvent:
    if isinstance(item, Delta | Result):
        name = "delta" if isinstance(item, Delta) else "result"
        return ServerSentEvent(item.model_dump_json(), event=name, sep="\n")
    return ServerSentEvent(item.encode().decode(), event="event", id=str(item.position), sep="\n")
