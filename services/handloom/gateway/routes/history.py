"""Forking, exporting and erasing a thread."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import PositiveInt

from handloom.client.history.copying import Copy
from handloom.client.history.erasing import Erasure
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Connected, Id
from handloom.gateway.slow_readers import shared
from handloom_contracts.values import Value

router = APIRouter(prefix="/threads/{thread_id}", tags=["history"], route_class=JsonRoute)

_LINES = "application/jsonl"


class Fork(Value, extra="forbid"):
    position: PositiveInt | None = None
    """The last event to copy. By default, the thread's last."""
    new_thread_id: str | None = None
    """With this, a fork that is repeated counts once."""
    effects: bool = False
    """Lets the fork call tools that have effects without asking staff first."""


@router.post("/fork", status_code=201)
@allow(Rule.OPERATORS)
async def fork(client: Connected, thread_id: Id, body: Fork = Fork()) -> Copy:
    """A new thread that goes on from a point in this one."""
    return await client.fork(thread_id, body.position, body.new_thread_id, effects=body.effects)


@router.get("/export", response_class=Response, responses={200: {"content": {_LINES: {}}}})
@allow(Rule.STAFF)
async def export(client: Connected, request: Request, thread_id: Id) -> StreamingResponse:
    """The thread as JSON Lines, for `handloom import` and `handloom replay`."""
    lines = client.export_lines(thread_id)
    # A missing thread is refused here, while there can still be a status.
    first = await anext(lines)

    async def next_line() -> bytes:
        async with request.app.state.builders.turn():
            return await anext(lines, b"")

    async def all_lines() -> AsyncGenerator[bytes]:
        async with aclosing(lines):
            yield first
            while True:
                # `shared` ends at the first empty one.
                yield await next_line()

    return StreamingResponse(shared(all_lines()), media_type=_LINES)


@router.delete("")
@allow(Rule.OPERATORS)
async def erase(client: Connected, thread_id: Id) -> Erasure:
    """Overwrites the thread's content for good, and ends its run."""
    return await client.erase(thread_id)
