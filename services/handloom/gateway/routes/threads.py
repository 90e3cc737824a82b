"""Reading a thread from the log."""

from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sse_starlette import EventSourceResponse

from handloom.client.inspection import Snapshot
from handloom.core.views.requests import Request
from handloom.core.views.user.items import UserThread
from handloom.core.views.waits import Wait
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected, Id, Resumed, Scoped
from handloom.gateway.reading import Reader, Reading
from handloom.gateway.streams import DESCRIBED, event_stream
from handloom.gateway.transcripts import transcript_stream
from handloom_contracts.events import Envelope

router = APIRouter(prefix="/threads/{thread_id}", tags=["threads"])

_PAGE_BYTES = 1 << 20


@router.get("")
@allow(Rule.SIGNED_IN)
async def get_thread(
    reader: Reading, position: Annotated[int | None, Query(ge=1)] = None
) -> Snapshot | UserThread:
    """The thread now, or just after the event at `position`. The user view is always of now."""
    client = reader.scoped.client
    if reader.user_view:
        return await client.user_view(reader.thread_id)
    return await client.snapshot(reader.thread_id, position)


@router.get("/events", response_model=list[Envelope])
@allow(Rule.APPROVERS)
async def list_events(
    client: Connected,
    thread_id: Id,
    after: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Response:
    """The events past position `after`. Large ones make a page short; only the last is empty."""
    page, size = [], 0
    async with aclosing(client.events(thread_id, after)) as events:
        async for event in events:
            page.append(event.encode())
            size += len(page[-1])
            if len(page) == limit or size > _PAGE_BYTES:
                break
    return Response(b"[%b]" % b",".join(page), media_type="application/json")


@router.get("/stream", response_class=Response, responses=DESCRIBED)
@allow(Rule.SIGNED_IN)
async def stream_thread(reader: Reading, after: Resumed) -> EventSourceResponse:
    """Every event (`event`) and text as it is written (`delta`), or the user view, without end."""
    client, thread_id = reader.scoped.client, reader.thread_id
    if reader.user_view:
        return event_stream(reader.while_allowed(client.follow(thread_id, after, view="user")))
    return event_stream(reader.while_allowed(client.follow(thread_id, after)))


@router.get("/transcript", response_class=Response, responses=DESCRIBED)
@allow(Rule.APPROVERS)
async def stream_transcript(scoped: Scoped, thread_id: Id, after: Resumed) -> EventSourceResponse:
    """What the console draws: events with what they change (`updates`), and text (`delta`)."""
    stored = (await scoped.client.snapshot(thread_id)).position
    news = Reader(scoped, thread_id, user_view=False).while_allowed(scoped.client.follow(thread_id))
    return transcript_stream(news, thread_id, after, stored)


@router.get("/requests")
@allow(Rule.SIGNED_IN)
async def list_requests(client: Scoped, thread_id: Id) -> list[Request]:
    """What the thread is asking people, oldest first. End users see only their own."""
    return await client.requests(thread_id)


@router.get("/why")
@allow(Rule.APPROVERS)
async def explain_wait(client: Connected, thread_id: Id) -> list[Wait]:
    """What the thread is waiting for. Empty if it has nothing to do."""
    return await client.why(thread_id)
