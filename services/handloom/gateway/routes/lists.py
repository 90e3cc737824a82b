"""Lists across threads. These ask the projector."""

from typing import Annotated

from fastapi import APIRouter, Query

from handloom.core.views.requests import Request
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected, Id
from handloom_contracts.queries import InboxQuery, Page, RunSummary, ThreadsQuery, ThreadSummary

router = APIRouter(tags=["lists"])


@router.get("/threads")
@allow(Rule.STAFF)
async def list_threads(
    client: Connected, query: Annotated[ThreadsQuery, Query()]
) -> Page[ThreadSummary]:
    """Threads that pass every filter, newest first."""
    return await client.threads(**dict(query))


@router.get("/threads/{thread_id}/runs")
@allow(Rule.STAFF)
async def list_runs(client: Connected, thread_id: Id) -> list[RunSummary]:
    """A thread's runs, oldest first."""
    return await client.runs(thread_id)


@router.get("/inbox")
@allow(Rule.STAFF)
async def list_inbox(client: Connected, query: Annotated[InboxQuery, Query()]) -> Page[Request]:
    """What all threads are asking people, oldest first."""
    return await client.inbox(**dict(query))
