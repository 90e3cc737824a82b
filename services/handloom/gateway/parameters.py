"""What routes are given: the client, and ids that may hold any text."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path, Query, Request
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.client import Client


class EncodedPaths:
    """Routes on the path as it was sent, so that an id's `%2F` is not taken for a slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "path": scope["raw_path"].decode("latin-1")}, receive, send)


def _decoded(segment: str) -> str:
    # Clients resolve the segments `.` and `..` before they send them, even when they are encoded.
    return segment[1:] if segment in ("=.", "=..") else unquote(segment, errors="strict")


async def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


async def _resumed(
    after: Annotated[int, Query(ge=0, description="The last position that you have.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Wins over `after`.")] = None,
) -> int:
    return after if last_event_id is None else last_event_id


Connected = Annotated[Client, Depends(_client)]
Id = Annotated[
    str,
    AfterValidator(_decoded),
    Path(description="Percent-encoded. Write the ids `.` and `..` as `=.` and `=..`."),
]
Resumed = Annotated[int, Depends(_resumed)]
Traceparent = Annotated[str | None, Header(description="The run joins this W3C trace.")]
