"""Opens the SDK's client, over stdio or HTTP."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from handloom.errors import UsageError
from handloom.redaction import protect
from handloom.tools.mcp.failures import raise_for_status
from handloom.tools.mcp.server import Server

# A result that misses its schema still tells what the call did, so it is passed on.
_CLIENT_OPTIONS: dict[str, Any] = {"cache": None, "validate_tool_results": False}


@asynccontextmanager
async def open_client(server: Server) -> AsyncIterator[Client]:
    if not server.url:
        # The SDK passes on only PATH, HOME and the like, so the child sees no key of ours.
        program, *arguments = server.command
        child = StdioServerParameters(
            command=program, args=arguments, env=server.env, cwd=server.cwd
        )
        async with Client(child, **_CLIENT_OPTIONS) as client:
            yield client
        return
    http = httpx2.AsyncClient(
        headers=_headers(server),
        # A call may take as long as its tool's own timeout allows.
        timeout=httpx2.Timeout(None, connect=server.connect_timeout),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [raise_for_status]},
    )
    transport = streamable_http_client(
        server.url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=None
    )
    async with http, Client(transport, **_CLIENT_OPTIONS) as client:
        yield client


def _headers(server: Server) -> dict[str, str]:
    for name, value in server.headers.items():
        if re.search("auth|key|token|secret|cookie|password", name, re.IGNORECASE):
            protect(value.strip())
    if server.token:
        return server.headers | {"Authorization": f"Bearer {server.token}"}
    if not server.token_env:
        return server.headers
    if not (token := os.environ.get(server.token_env, "").strip()):
        raise UsageError(f"{server.token_env} is not set")
    protect(token)
    return server.headers | {"Authorization": f"Bearer {token}"}
