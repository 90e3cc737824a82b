"""Lists across threads. These ask the projector."""

from typing import Annotated

from fastapi import APIRouter, Query

from handloom.core.views.requests import Request
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected, Id, Scoped
from handloom.gateway.scoped import OwnThread
from handloom_contracts import queries
from handloom_contracts.queries import Page, RunSummary, ThreadsQuery, ThreadSummary

router = APIRouter(tags=["lists"])


class InboxPage(queries.Query):
    all: bool = False
    """For staff: also what the caller may not answer."""


@router.get("/threads")
@allow(Rule.SIGNED_IN)
async def list_threads(
    client: Scoped, query: Annotated[ThreadsQuery, Query()]
) -> Page[ThreadSummary] | Page[OwnThread]:
    """Threads that pass every filter, newest first. End users get their own, in brief."""
    return await client.threads(query)


@router.get("/threads/{thread_id}/runs")
@allow(Rule.APPROVERS)
async def list_runs(client: Connected, thread_id: Id) -> list[RunSummary]:
    """A thread's runs, oldest first."""
    return await client.runs(thread_id)


@router.get("/inbox")
@allow(Rule.SIGNED_IN)
async def list_inbox(client: Scoped, page: Annotated[InboxPage, Query()]) -> Page[Request]:
    """The open requests that the caller may answer, oldest first."""
    return await client.inbox(page.limit, page.cursor, everyones=page.all)
