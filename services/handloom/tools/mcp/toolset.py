"""An MCP server's tools, over stdio or streamable HTTP."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast
from urllib.parse import urlsplit
from zlib import crc32

from handloom.errors import UsageError
from handloom.models import ToolSchema
from handloom.tools.base import (
    Arguments,
    Effect,
    OutcomeUnknownError,
    ToolError,
    ToolOptions,
    Toolset,
)
from handloom.tools.json_schema import schema_problems
from handloom.tools.mcp.server import Server
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom.user_code.options import checked_name, checked_seconds, is_name_character
from handloom.user_code.secrets import current_secrets
from handloom_contracts.messages import Message

if TYPE_CHECKING:
    from handloom.tools.mcp.connection import Connection


class MCPTools(Toolset):
    """Give a `url`, or the `command` of a server to start. Put it among an agent's tools.

    `only`, `exclude` and `options` use the server's own names, without `prefix`. Any other keyword
    is one of `@tool`'s options, and applies to every tool unless `options` says otherwise.
    """

    def __init__(
        self,
        name: str,
        *,
        url: str | None = None,
        token_env: str | None = None,
        token_secret: str | None = None,
        headers: Mapping[str, str] | None = None,
        command: Sequence[str | Path] = (),
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        only: Collection[str] | None = None,
        exclude: Collection[str] = (),
        prefix: str = "",
        options: Mapping[str, ToolOptions] | None = None,
        connect_timeout: float = 30,
        **defaults: Unpack[ToolOptions],
    ) -> None:
        self.name = checked_name(name)
        if bool(url) == bool(command):
            raise UsageError(f"MCP server {name!r} needs a url or a command, and not both.")
        if any(isinstance(each, str) for each in (command, only, exclude)):
            raise UsageError(f"MCP server {name!r}: command, only and exclude must be lists.")
        if url and urlsplit(url).scheme not in ("http", "https"):
            raise UsageError(f"The url of MCP server {name!r} must start with http:// or https://.")
        if (env or cwd) if url else (headers or token_env or token_secret):
            raise UsageError(
                f"MCP server {name!r}: headers and token_env go with a url, as token_secret does, "
                "and env and cwd with a command."
            )
        if token_env and token_secret:
            raise UsageError(f"MCP server {name!r} takes token_env or token_secret, not both.")
        checked_seconds(name, "connect_timeout", connect_timeout)
        self.token_env, self.token_secret = token_env, token_secret
        self._server = Server(
            name,
            connect_timeout,
            url,
            token_env,
            dict(headers or {}),
            list(map(str, command)),
            dict(env or {}),
            cwd,
        )
        self._only, self._exclude, self._prefix = only, exclude, prefix
        self._defaults = defaults
        self._options = {tool: defaults | own for tool, own in (options or {}).items()}
        self._connection: Connection | None = None
        # A mistake in the options shows now, and not in the middle of a run.
        for tool, chosen in [(name, defaults), *self._options.items()]:
            _ServerTool(self, tool, ToolSchema(_valid_name(tool), "", {}), chosen)

    def __repr__(self) -> str:
        return f"MCPTools({self.name!r})"

    async def tools(self) -> Sequence[Effect]:
        listed = {tool.name: tool for tool in await (await self.connection()).tools()}
        # A misspelt name must not leave a tool offered, or without its approval.
        if unknown := {*(self._only or ()), *self._exclude, *self._options} - listed.keys():
            raise UsageError(
                f"MCP server {self.name!r} has no tool {min(unknown)!r}. "
                f"It has: {', '.join(listed) or 'none'}."
            )
        only = listed if self._only is None else self._only
        chosen = [tool for tool in listed if tool in only and tool not in self._exclude]
        tools = []
        for tool, name in self._offered_names(chosen).items():
            schema = ToolSchema(name, listed[tool].description or "", listed[tool].input_schema)
            tools.append(_ServerTool(self, tool, schema, self._options.get(tool, self._defaults)))
        return tools

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def connection(self) -> "Connection":
        """The one that all of this process's steps share, or with `token_secret` the step's own."""
        if self.token_secret:
            secrets = current_secrets()
            server = replace(self._server, token=secrets[self.token_secret].strip())
            if self not in secrets.connections:
                secrets.connections.setdefault(self, await _connection_to(server))
            return cast("Connection", secrets.connections[self])
        if not self._connection:
            made = await _connection_to(self._server)
            self._connection = self._connection or made
        return self._connection

    def _offered_names(self, tools: Sequence[str]) -> dict[str, str]:
        """A server may put any character in a name, and two names must not become one."""
        names = {tool: _valid_name(self._prefix + tool) for tool in tools}
        uses = Counter(names.values())
        for tool, name in names.items():
            if uses[name] > 1 and name != self._prefix + tool:
                names[tool] = f"{name[:55]}_{crc32(tool.encode()):08x}"
        return names


async def _connection_to(server: Server) -> "Connection":
    """It connects when it is first used."""
    if not find_spec("mcp"):
        raise UsageError("MCP tools need the `mcp` package. Install Handloom's mcp extra.")
    # The SDK takes long to import, and other steps must not wait for it.
    module = await call(import_module, "handloom.tools.mcp.connection")
    return cast("Connection", module.Connection(server))


def _valid_name(name: str) -> str:
    return "".join(c if is_name_character(c) else "_" for c in name)[:64]


class _ServerTool(Effect):
    stoppable = False
    """The server may go on with a call that has timed out."""

    def __init__(
        self, toolset: MCPTools, own_name: str, offered: ToolSchema, options: ToolOptions
    ) -> None:
        super().__init__(offered.name, offered.description, offered.parameters, options)
        self._toolset, self._own_name = toolset, own_name

    @property
    def keyed(self) -> bool:
        return not self.read_only

    def check(self, arguments: Arguments) -> None:
        """A rule for approval can then trust the types, even if the server would convert them."""
        if problems := schema_problems(self.schema.parameters, arguments):
            raise ToolError(f"Invalid arguments: {problems}")

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        connection = await self._toolset.connection()
        try:
            return await connection.call(self._own_name, arguments, ctx.idempotency_key)
        except OutcomeUnknownError as error:
            if self.read_only and not self.recover:
                raise ToolError(str(error)) from None  # It has no effect to be in doubt of.
            raise
