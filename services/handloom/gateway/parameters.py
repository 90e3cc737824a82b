"""What routes are given: the client, the caller, and ids that may hold any text."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path, Query, Request
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.client import Client
from handloom.gateway.identity.callers import Caller
from handloom.gateway.scoped import ScopedClient


class EncodedPaths:
    """Routes on the path as it was sent, so that an id's `%2F` is not taken for a slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope = {**scope, "path": scope["raw_path"].decode("latin-1")}
        await self._app(scope, receive, send)


def decoded(segment: str) -> str:
    # Clients resolve the segments `.` and `..` before they send them, even when they are encoded.
    return segment[1:] if segment in ("=.", "=..") else unquote(segment, errors="strict")


async def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


def scoped_of(scope: Scope) -> ScopedClient:
    """For a mounted app, which has no dependencies."""
    scoped: ScopedClient = scope["auth"]
    return scoped


async def _scoped(request: Request) -> ScopedClient:
    return scoped_of(request.scope)


async def _caller(request: Request) -> Caller:
    return scoped_of(request.scope).caller


async def _resumed(
    after: Annotated[int, Query(ge=0, description="The last position that you have.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Wins over `after`.")] = None,
) -> int:
    return after if last_event_id is None else last_event_id


Connected = Annotated[Client, Depends(_client)]
Scoped = Annotated[ScopedClient, Depends(_scoped)]
Calling = Annotated[Caller, Depends(_caller)]
Id = Annotated[
    str,
    AfterValidator(decoded),
    Path(description="Percent-encoded. Write the ids `.` and `..` as `=.` and `=..`."),
]
Resumed = Annotated[int, Depends(_resumed)]
Traceparent = Annotated[str | None, Header(description="The run joins this W3C trace.")]
