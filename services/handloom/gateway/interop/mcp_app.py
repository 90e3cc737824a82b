"""Serves `/mcp`. Each request gets a server of its own, so no replica holds a session."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from importlib.metadata import version
from typing import Any, Final

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.types import Message as AsgiMessage
from starlette.types import Receive, Scope, Send

from handloom.core.views.user.items import UserProgress
from handloom.errors import HandloomError, NotFoundError, UsageError, problems
from handloom.gateway.bodies import LARGEST_BODY
from handloom.gateway.interop import mcp_tools
from handloom.gateway.interop.tasks import Task, TaskId
from handloom.gateway.parameters import scoped_of
from handloom.redaction import redact
from handloom_contracts.messages import Message

Context = ServerRequestContext[Any]

_WAITS: Final = ("waiting_for_user", "waiting_for_staff", "waiting")


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    exchange = _Exchange(scope, receive)
    server = Server(
        "handloom",
        version=version("handloom"),
        on_list_tools=exchange.list_tools,
        on_call_tool=exchange.call_tool,
    )
    manager = StreamableHTTPSessionManager(
        server, stateless=True, max_request_body_size=LARGEST_BODY
    )
    async with manager.run():
        await manager.handle_request(scope, exchange.receive, send)


class _Exchange:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._scoped, self._receive = scoped_of(scope), receive
        self._traceparent = Headers(scope=scope).get("traceparent")
        self._hung_up = False

    async def receive(self) -> AsgiMessage:
        message = await self._receive()
        self._hung_up |= message["type"] == "http.disconnect"
        return message

    async def list_tools(self, ctx: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=mcp_tools.tools_for(await self._scoped.teams()))

    async def call_tool(
        self, ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            task = await self._task_for(ctx, params)
            is_modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
            await self._follow(ctx, task, params.name, cancellable=is_modern)
            dismissed = any(
                getattr(each, "action", "") == "cancel"
                for each in (params.input_responses or {}).values()
            )
            if (
                task.status == "waiting_for_user"
                and _has_forms(ctx)
                and is_modern
                and not dismissed
            ):
                return mcp_tools.elicitation(task)
            return await mcp_tools.result_of(task, params.name)
        except ValidationError as error:
            return mcp_tools.refusal(f"Correct the arguments: {problems(error)}")
        except HandloomError as error:
            return mcp_tools.refusal(redact(str(error)))

    async def _task_for(self, ctx: Context, params: types.CallToolRequestParams) -> Task:
        if params.request_state:
            task = await self._read(params.request_state)
            return await _with_answers(task, params.input_responses or {})
        arguments = params.arguments or {}
        match params.name:
            case mcp_tools.ANSWER:
                given = mcp_tools.Answer.model_validate(arguments)
                said = Message(role="user", text=given.answer)
                return await (await self._read(given.task_id)).answer(given.request_id, said)
            case mcp_tools.RESULT | mcp_tools.CANCEL:
                task = await self._read(mcp_tools.Named.model_validate(arguments).task_id)
                if params.name == mcp_tools.CANCEL:
                    await task.cancel()
                return task
        teams = (each.team.name for each in await self._scoped.teams())
        if not (team := next((t for t in teams if mcp_tools.tool_name(t) == params.name), None)):
            raise NotFoundError(f"There is no tool {params.name!r:.80}. List the tools again.")
        start = mcp_tools.Start.model_validate(arguments)
        traceparent = (ctx.meta or {}).get("traceparent", self._traceparent)
        started = await self._scoped.start(
            team,
            start.task,
            thread_id=start.thread_id or None,
            traceparent=traceparent if isinstance(traceparent, str) else None,
        )
        thread = start.thread_id or started.thread_id
        return await Task.read(self._scoped, TaskId(thread, started.run_id))

    async def _read(self, task_id: str) -> Task:
        return await Task.read(self._scoped, TaskId.parse(task_id))

    async def _follow(self, ctx: Context, task: Task, tool: str, *, cancellable: bool) -> None:
        """Waits for staff or an event may be long, so a call ends there too."""
        try:
            async with aclosing(
                task.news(until=() if tool == mcp_tools.CANCEL else _WAITS)
            ) as news:
                async for item in news:
                    if isinstance(item, UserProgress):
                        await ctx.session.report_progress(item.position, message=item.text)
        except anyio.get_cancelled_exc_class():
            # A client cancels a call by hanging up. A gateway that stops must leave the run alone.
            if cancellable and self._hung_up and tool != mcp_tools.RESULT:
                with anyio.CancelScope(shield=True), suppress(HandloomError):
                    await task.cancel()
            raise


def _has_forms(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities
    able = capabilities.elicitation if capabilities else None
    return able is not None and (able.form is not None or able.url is None)


async def _with_answers(task: Task, responses: Mapping[str, object]) -> Task:
    for request in task.requests:
        response = responses.get(request.id)
        if not isinstance(response, types.ElicitResult) or response.action == "cancel":
            continue
        declines, text = response.action == "decline", (response.content or {}).get("answer", "")
        if not isinstance(text, str):
            raise UsageError("The answer must be text.")
        task = await task.answer(request.id, Message(role="user", text=text), declines=declines)
    return task
