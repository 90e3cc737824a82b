"""Signals, pending calls and files."""

from urllib.parse import quote

from fastapi import APIRouter, Response

from handloom.client import files, signals
from handloom.client.threads import open_thread
from handloom.errors import NotFoundError
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Connected, Id, Scoped
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.requests import Started
from handloom_contracts.signals import Signal

router = APIRouter(prefix="/threads/{thread_id}", tags=["waits"], route_class=JsonRoute)

_BINARY = "application/octet-stream"


@router.post("/signals")
@allow(Rule.OPERATORS)
async def signal(client: Connected, thread_id: Id, body: Signal) -> Started:
    """Sends a signal to the run under way, which keeps it until it waits for it."""
    return await signals.signal(
        client.engine, thread_id, body.name, body.data, body.id, body.run_id
    )


@router.post("/requests/{request_id}/withdraw", status_code=204)
@allow(Rule.WRITERS)
async def withdraw(client: Scoped, thread_id: Id, request_id: Id) -> None:
    """Takes back a call that is pending in the background. It is never made."""
    stored = await _own(client, thread_id)
    await signals.withdraw(client.client.engine, stored, request_id, client.caller.name)


@router.get("/files/{file_id}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
@allow(Rule.SIGNED_IN)
async def download(client: Scoped, thread_id: Id, file_id: Id) -> Response:
    """A file that a tool or a function made, as an attachment."""
    file = await files.file(client.client.engine, await _own(client, thread_id), file_id)
    # A model may have written it, so no browser may run it with the console's origin.
    # The server adds `nosniff` and `no-store` to every response.
    headers = {
        "Content-Type": file.media_type if file.media_type.isascii() else _BINARY,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(file.content, headers=headers)


async def _own(client: ScopedClient, thread_id: str) -> str:
    """The thread's stored id. An approver reaches a thread that asks them, but not these routes."""
    log = await open_thread(client.client.engine, await client.reach(thread_id))
    if client.caller.is_user and log.state.owner != client.caller.name:
        raise NotFoundError(f"You have no thread {thread_id!r}.")
    return log.id
