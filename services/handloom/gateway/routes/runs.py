"""Starting a run, and following it to its result."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sse_starlette import EventSourceResponse

from handloom.client import Client
from handloom.client.following import News
from handloom.core.views.results import Result
from handloom.core.views.user.items import UserThread
from handloom.errors import NotFoundError
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.graphs import Box, box
from handloom.gateway.hangups import while_connected
from handloom.gateway.parameters import Connected, Id, Resumed, Scoped, Traceparent
from handloom.gateway.reading import Reading
from handloom.gateway.streams import DESCRIBED, event_stream
from handloom_contracts.facts import RunRequested
from handloom_contracts.requests import Started, StartRequest

router = APIRouter(tags=["runs"], route_class=JsonRoute)

Wait = Annotated[bool, Query(description="Also wait while the run waits for a person.")]


@router.post("/runs", status_code=202)
@allow(Rule.WRITERS)
async def start_run(client: Scoped, body: StartRequest, traceparent: Traceparent = None) -> Started:
    """Answers once the request is stored. A repeated `request_id` counts once."""
    return await client.submit(body, traceparent)


@router.get("/threads/{thread_id}/runs/{run_id}")
@allow(Rule.SIGNED_IN)
async def get_result(
    reader: Reading, request: Request, run_id: Id, wait: Wait = False
) -> Result | UserThread:
    """Answers when the run ends, or must wait for a person. The user view is of the thread."""
    client, thread_id = reader.scoped.client, reader.thread_id
    result = await while_connected(request, client.result(thread_id, run_id, wait=wait))
    return await client.user_view(thread_id) if reader.user_view else result


@router.get(
    "/threads/{thread_id}/runs/{run_id}/stream", response_class=Response, responses=DESCRIBED
)
@allow(Rule.SIGNED_IN)
async def stream_run(
    reader: Reading, request: Request, run_id: Id, after: Resumed, wait: Wait = False
) -> EventSourceResponse:
    """The run's events (`event`) and text as it is written (`delta`), and then its `result`.

    In the user view, each frame is named after its item's kind, and the last is a `status`.
    """
    client, thread_id = reader.scoped.client, reader.thread_id
    await _request_of(client, thread_id, run_id)
    if reader.user_view:
        seen = client.stream(thread_id, run_id, wait=wait, after=after, view="user")
        return event_stream(reader.while_allowed(seen))

    async def result() -> Result:
        async with request.app.state.builders.turn():
            return await client.result(thread_id, run_id)

    async def news() -> AsyncGenerator[News | Result]:
        async with aclosing(client.stream(thread_id, run_id, wait=wait, after=after)) as items:
            async for item in items:
                yield item
        yield await result()

    return event_stream(reader.while_allowed(news()))


@router.get("/threads/{thread_id}/runs/{run_id}/graph")
@allow(Rule.APPROVERS)
async def get_graph(client: Connected, thread_id: Id, run_id: Id) -> Box:
    """The team as it was when the run was requested."""
    return box((await _request_of(client, thread_id, run_id)).team)


async def _request_of(client: Client, thread_id: str, run_id: str) -> RunRequested:
    async with aclosing(client.events(thread_id)) as events:
        async for event in events:
            if event.run == run_id and isinstance(event.data, RunRequested):
                return event.data
    raise NotFoundError(f"Thread {thread_id!r} has no run {run_id!r:.300}.")
