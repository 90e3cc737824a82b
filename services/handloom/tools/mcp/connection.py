"""A connection to an MCP server that is made again when it breaks.

A call that fails on a broken connection has an unknown outcome. So the server is first asked for
its tools, which is harmless, and a restart between two calls never leaves either in doubt.
"""

import asyncio
import logging
from typing import Any, cast

from mcp import Client, types

from handloom.errors import StepError
from handloom.tools.base import Arguments, OutcomeUnknownError, ToolError, lost_result
from handloom.tools.mcp.failures import explain, hides_an_effect, is_denial, is_refusal
from handloom.tools.mcp.results import message_of
from handloom.tools.mcp.server import Server
from handloom.tools.mcp.transport import open_client
from handloom_contracts.messages import Message

logger = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.25


class _Session:
    """The SDK's client must be closed by the task that opened it, so it has a task of its own."""

    def __init__(self, server: Server) -> None:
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

    async def _hold(self, server: Server) -> None:
        try:
            async with open_client(server) as client:
                self.client.set_result(client)
                await self._over.wait()
        except Exception as error:
            logger.debug("The connection to MCP server %s broke.", server.name, exc_info=True)
            if not self.client.done():
                self.client.set_exception(error)


class Connection:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._session: _Session | None = None
        self._checking: asyncio.Task[_Session] | None = None

    async def tools(self) -> list[types.Tool]:
        return (await self._live_session()).tools

    async def call(self, tool: str, arguments: Arguments, key: str) -> Message:
        session = await self._live_session()
        meta = cast("Any", {"handloom/idempotency-key": key})
        session.calls += 1
        try:
            result = await session.client.result().call_tool(tool, arguments, meta=meta)
        except Exception as error:
            session.has_failed = True
            kind = ToolError if is_refusal(error) else OutcomeUnknownError
            raise kind(f"MCP server {self._server.name!r}: {explain(error)}") from None
        finally:
            session.calls -= 1
        try:
            message = message_of(result)
        except (ValueError, RecursionError) as error:
            return lost_result(error)
        if hides_an_effect(result, any(t.name == tool and t.output_schema for t in session.tools)):
            raise OutcomeUnknownError(message.text)
        return message

    async def close(self) -> None:
        if checking := self._checking:
            checking.cancel()
            await asyncio.wait([checking])
        self._checking = None
        await self._drop()

    async def _live_session(self) -> _Session:
        if not self._checking or self._checking.done():
            # Calls in flight show that it works, and may keep it too busy to list its tools.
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
                        problem = explain(error)
                        # A remote server may be restarting. A command would only fail again.
                        if is_new and (server.command or is_denial(error)):
                            break
                    await self._drop()
                    await asyncio.sleep(_RECONNECT_SECONDS if is_new else 0)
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
