"""Opens the SDK's client, over stdio or HTTP, and reads the errors that come out of it."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from handloom.errors import UsageError
from handloom.redaction import protect
from handloom.tools.mcp.server import Server
from handloom.user_code.calling import describe


class _GatewayError(httpx2.RequestError):
    """A proxy lost the server, before or after passing the request on."""


class _DeniedError(httpx2.RequestError):
    """The server refused the credentials."""


@asynccontextmanager
async def open_client(server: Server) -> AsyncIterator[Client]:
    if not server.url:
        # The SDK passes on only PATH, HOME and the like, so the child sees no key of ours.
        program, *arguments = server.command
        child = StdioServerParameters(
            command=program, args=arguments, env=server.env, cwd=server.cwd
        )
        async with Client(child, cache=None) as client:
            yield client
        return
    http = httpx2.AsyncClient(
        headers=_headers(server),
        # A call may take as long as its tool's own timeout allows.
        timeout=httpx2.Timeout(None, connect=server.connect_timeout),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [_raise_for_status]},
    )
    transport = streamable_http_client(
        server.url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=None
    )
    async with http, Client(transport, cache=None) as client:
        yield client


def _headers(server: Server) -> dict[str, str]:
    for name, value in server.headers.items():
        if re.search("auth|key|token|secret", name, re.IGNORECASE):
            protect(value.strip())
    if not server.token_env:
        return server.headers
    if not (token := os.environ.get(server.token_env, "").strip()):
        raise UsageError(f"{server.token_env} is not set")
    protect(token)
    return server.headers | {"Authorization": f"Bearer {token}"}


async def _raise_for_status(response: httpx2.Response) -> None:
    """The SDK reports all of these as it would a tool's own crash."""
    if response.status_code in (502, 503, 504):
        raise _GatewayError(f"HTTP {response.status_code}")
    if response.status_code in (401, 403):
        raise _DeniedError(f"HTTP {response.status_code}")


def _root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    ours = isinstance(error.__cause__, _GatewayError | _DeniedError)
    return error.__cause__ if error.__cause__ and ours else error


def is_denial(error: BaseException) -> bool:
    return isinstance(_root_cause(error), _DeniedError | UsageError)


def explain(error: BaseException) -> str:
    root = _root_cause(error)
    return (
        str(root) if isinstance(root, MCPError | _GatewayError | _DeniedError) else describe(root)
    )
