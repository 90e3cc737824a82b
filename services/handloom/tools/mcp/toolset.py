"""An MCP server's tools, over stdio or streamable HTTP."""

from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Unpack
from urllib.parse import urlsplit

from handloom.errors import UsageError
from handloom.tools.base import Arguments, Effect, ToolError, ToolOptions, Toolset
from handloom.tools.mcp.server import Server
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom.user_code.options import checked_name, checked_seconds, is_name_character
from handloom_contracts.messages import Media, Message

if TYPE_CHECKING:
    from mcp import types

    from handloom.tools.mcp.connection import Connection

_SHOWN = {"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}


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
        if (env or cwd) if url else (headers or token_env):
            raise UsageError(
                f"MCP server {name!r}: headers and token_env go with a url, and env and cwd with "
                "a command."
            )
        checked_seconds(name, "connect_timeout", connect_timeout)
        self.token_env = token_env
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
        for tool, chosen in {name: defaults, **self._options}.items():
            _ServerTool(self, tool, "", {}, chosen)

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
        tools: dict[str, Effect] = {}
        for name, each in listed.items():
            if name in self._exclude or (self._only is not None and name not in self._only):
                continue
            options = self._options.get(name, self._defaults)
            tool = _ServerTool(self, name, each.description or "", each.input_schema, options)
            if tools.setdefault(tool.name, tool) is not tool:
                raise UsageError(
                    f"Two tools of MCP server {self.name!r} would be offered as {tool.name!r}. "
                    f"Exclude {name!r}, or shorten the prefix."
                )
        return list(tools.values())

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def connection(self) -> "Connection":
        """The one connection that all of this process's steps share."""
        if not self._connection:
            if not find_spec("mcp"):
                raise UsageError("MCP tools need the `mcp` package. Install Handloom's mcp extra.")
            # The SDK takes long to import, and other steps must not wait for it.
            module = await call(import_module, "handloom.tools.mcp.connection")
            self._connection = self._connection or module.Connection(self._server)
        return self._connection

    def offered_as(self, tool: str) -> str:
        """A server may put any character in a name, such as a slash or a space."""
        return "".join(c if is_name_character(c) else "_" for c in self._prefix + tool)[:64]


class _ServerTool(Effect):
    def __init__(
        self, server: MCPTools, name: str, description: str, schema: Arguments, options: ToolOptions
    ) -> None:
        super().__init__(server.offered_as(name), description, schema, options)
        self._server, self._own_name = server, name

    def check(self, arguments: Arguments) -> None:
        """A rule for approval can then trust the types, even if the server would convert them."""
        from jsonschema import Draft202012Validator, exceptions, validators
        from referencing import Registry

        schema = self.schema.parameters
        dialect = validators.validator_for(schema, Draft202012Validator)
        # With an empty registry, no `$ref` is ever fetched.
        errors = dialect(schema, registry=Registry()).iter_errors(arguments)
        if error := exceptions.best_match(errors):
            raise ToolError(f"Invalid arguments: {error.json_path}: {error.message}")

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        connection = await self._server.connection()
        result = await connection.call(self._own_name, arguments, ctx.idempotency_key)
        parts = [_part(block) for block in result.content]
        text = "\n".join(part for part in parts if isinstance(part, str))
        return Message(
            role="tool",
            text=text if parts or result.structured_content is not None else "Done.",
            data=None if text else result.structured_content,
            media=tuple(part for part in parts if isinstance(part, Media)),
            failed=result.is_error,
        )


def _part(block: "types.ContentBlock") -> str | Media:
    from mcp import types

    match block:
        case types.TextContent(text=text):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            kind, data = resource.mime_type or "unknown", resource.blob
        case types.ImageContent() | types.AudioContent():
            kind, data = block.mime_type, block.data
    if kind in _SHOWN:
        return Media(media_type=kind, base64=data)
    return f"(Content of type {kind} was left out.)"
