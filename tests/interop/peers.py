"""Agents to call: one on the official SDK's own server, and one that answers as it is told."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Message, Part, Role
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.ports import free_port
from tests.support.waiting import until

CARD_PATH = "/.well-known/agent-card.json"


@asynccontextmanager
async def listening(app, port):
    config = uvicorn.Config(app, port=port, log_config=None, timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server._serve())
    await until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        await serving


def card(url, binding="JSONRPC", version="1.0", streaming=True):
    return AgentCard(
        name="tech",
        description="Fixes routers.",
        version="1",
        capabilities=AgentCapabilities(streaming=streaming),
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
        ],
    )


def card_route(card):
    return Route(CARD_PATH, lambda _: JSONResponse(MessageToDict(card)))


class Technician(AgentExecutor):
    """What it does is chosen by the first word of its task."""

    def __init__(self):
        self.messages, self.headers, self.cancelled = [], [], []
        self.may_finish = asyncio.Event()

    async def execute(self, context, queue):
        self.messages.append(context.message)
        self.headers.append(context.call_context.state["headers"])
        text = context.get_user_input()
        if text == "quick":
            reply = Message(message_id="m", role=Role.ROLE_AGENT, context_id=context.context_id)
            reply.parts.add(text="At once.")
            await queue.enqueue_event(reply)
            return
        if not context.current_task:
            await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.start_work()
        if text == "ask":
            await task.requires_input(task.new_agent_message([Part(text="Which router?")]))
        elif text == "fail":
            await task.failed(task.new_agent_message([Part(text="No spare parts.")]))
        elif text == "slow":
            await task.add_artifact([Part(text="Turn it off")], "a")
            await self.may_finish.wait()
            await task.add_artifact([Part(text=" and on.")], "a", append=True)
            await task.complete()
        else:
            await task.add_artifact(list(context.message.parts))
            await task.complete()

    async def cancel(self, context, queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


@asynccontextmanager
async def technician(port=None, *, named=None, **options):
    """`named` is the origin that its card gives, if that is not its own."""
    port, agent = port or free_port(), Technician()
    shown = card(f"{named or f'http://127.0.0.1:{port}'}/rpc", **options)
    handler = DefaultRequestHandler(agent, InMemoryTaskStore(), shown)
    routes = [
        card_route(shown),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
        *create_rest_routes(handler, path_prefix="/rpc", enable_v0_3_compat=True),
    ]
    async with aclosing(handler), listening(Starlette(routes=routes), port) as agent.url:
        yield agent


def scripted(answer):
    """`await answer(request)` is the response to every call."""
    port = free_port()
    routes = [card_route(card(f"http://127.0.0.1:{port}/")), Route("/", answer, methods=["POST"])]
    return listening(Starlette(routes=routes), port)
