"""A connection to an MCP server that is made again when it breaks.

A call that fails on a broken connection has an unknown outcome. So the server is first asked for
its tools, which is harmless, and a restart between two calls never leaves either in doubt.
"""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from handloom.errors import StepError, UsageError
from handloom.redaction import protect
from handloom.tools.base import Arguments, OutcomeUnknownError, ToolError
from handloom.user_code.calling import describe

if TYPE_CHECKING:
    from handloom.tools.mcp.toolset import MCPTools

logger = logging.getLogger(__name__)

_LOST = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR)
_PAUSE = 0.25


class _GatewayError(httpx2.RequestError):
    """A proxy lost the server, before or after passing the request on."""


class _DeniedError(httpx2.RequestError):
    """The server refused the credentials."""


class _Session:
    """The SDK's client must be closed by the task that opened it, so it has a task of its own."""

    def __init__(self, server: "MCPTools") -> None:
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.tools: list[types.Tool] = []
        self.calls = 0
        self.has_failed = False
        """Whether a call has failed since the server last listed its tools."""
        self._over = asyncio.Event()
        self._task = asyncio.create_task(self._hold(server))

    async def refresh(self) -> None:
        client, tools, cursor = await self.client, [], None
        while True:
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        self.tools, self.has_failed = tools, False

    async def close(self) -> None:
        self._over.set()
        if not self.client.done() or self.client.cancelled():
            self._task.cancel()
        await asyncio.wait([self._task], timeout=10)
        self._task.cancel()

    async def _hold(self, server: "MCPTools") -> None:
        try:
            async with _connected(server) as client:
                self.client.set_result(client)
                await self._over.wait()
        except Exception as error:
            logger.debug("The connection to MCP server %s broke.", server.name, exc_info=True)
            if not self.client.done():
                self.client.set_exception(error)


class Link:
    def __init__(self, server: "MCPTools") -> None:
        self._server = server
        self._session: _Session | None = None
        self._checking: asyncio.Task[_Session] | None = None

    async def tools(self) -> list[types.Tool]:
        return (await self._alive()).tools

    async def call(self, tool: str, arguments: Arguments, key: str) -> types.CallToolResult:
        session = await self._alive()
        meta = cast("Any", {"handloom/idempotency-key": key})
        session.calls += 1
        try:
            return await session.client.result().call_tool(tool, arguments, meta=meta)
        except MCPError as error:
            session.has_failed = True
            refused = isinstance(error, SessionNotFoundError) or _is_denial(error)
            if error.code in _LOST and not refused:
                raise OutcomeUnknownError from error
            raise ToolError(f"MCP server {self._server.name!r}: {_explain(error)}") from None
        finally:
            session.calls -= 1

    async def close(self) -> None:
        if checking := self._checking:
            checking.cancel()
            await asyncio.wait([checking])
        self._checking = None
        await self._drop()

    async def _alive(self) -> _Session:
        if not self._checking or self._checking.done():
            # Calls in flight would have failed if it had broken, and they may keep it too busy.
            if (session := self._session) and session.calls and not session.has_failed:
                return session
            self._checking = asyncio.create_task(self._check())
        return await asyncio.shield(self._checking)

    async def _check(self) -> _Session:
        server = self._server
        problem = f"no answer in {server.connect_timeout:g} s"
        try:
            async with asyncio.timeout(server.connect_timeout):
                while True:
                    is_new = not self._session
                    session = self._session = self._session or _Session(server)
                    try:
                        await session.refresh()
                        return session
                    except Exception as error:
                        problem = _explain(error)
                        # A remote server may be restarting. A command would only fail again.
                        if is_new and (server.command or _is_denial(error)):
                            break
                    await self._drop()
                    await asyncio.sleep(_PAUSE if is_new else 0)
        except TimeoutError:
            pass
        await self._drop()
        remedy = "url and token, and that it is up" if server.url else "command and its output"
        raise StepError(
            "mcp_unavailable",
            f"Cannot use MCP server {server.name!r} ({problem}). Check its {remedy}, then retry.",
        )

    async def _drop(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


@asynccontextmanager
async def _connected(server: "MCPTools") -> AsyncIterator[Client]:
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
        event_hooks={"response": [_heed_status]},
    )
    transport = streamable_http_client(
        server.url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=None
    )
    async with http, Client(transport, cache=None) as client:
        yield client


def _headers(server: "MCPTools") -> dict[str, str]:
    for name, value in server.headers.items():
        if re.search("auth|key|token|secret", name, re.IGNORECASE):
            protect(value.strip())
    if not server.token_env:
        return server.headers
    if not (token := os.environ.get(server.token_env, "").strip()):
        raise UsageError(f"{server.token_env} is not set")
    protect(token)
    return server.headers | {"Authorization": f"Bearer {token}"}


async def _heed_status(response: httpx2.Response) -> None:
    """The SDK reports all of these as it would a tool's own crash."""
    if response.status_code in (502, 503, 504):
        raise _GatewayError(f"HTTP {response.status_code}")
    if response.status_code in (401, 403):
        raise _DeniedError(f"HTTP {response.status_code}")


def _root(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    ours = isinstance(error.__cause__, _GatewayError | _DeniedError)
    return error.__cause__ if error.__cause__ and ours else error


def _is_denial(error: BaseException) -> bool:
    return isinstance(_root(error), _DeniedError | UsageError)


def _explain(error: BaseException) -> str:
    root = _root(error)
    return (
        str(root) if isinstance(root, MCPError | _GatewayError | _DeniedError) else describe(root)
    )
