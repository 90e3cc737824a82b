"""Teams of AI agents as event-sourced services on NATS JetStream."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handloom.client import BlockingClient, Client, connect
    from handloom.client.subscriptions import Subscriptions
    from handloom.core.views.results import Result
    from handloom.core.views.user.items import UserItem, UserThread
    from handloom.errors import (
        ConflictError,
        ForbiddenError,
        HandloomError,
        NotFoundError,
        UnavailableError,
        UsageError,
    )
    from handloom.models import Adapter, Model, Price
    from handloom.teams.agent import Agent
    from handloom.teams.code_executor import CodeExecutor
    from handloom.teams.control_tools import ask_user, handoff
    from handloom.teams.function import Reply, node
    from handloom.teams.helpers import END, Send
    from handloom.teams.hooks import Hooks, Veto
    from handloom.teams.human import Human
    from handloom.teams.patterns.graph import Graph
    from handloom.teams.patterns.parallel import Parallel
    from handloom.teams.patterns.plan_act_reflect import PlanActReflect
    from handloom.teams.patterns.plan_execute import PlanExecute
    from handloom.teams.patterns.round_robin import RoundRobin
    from handloom.teams.patterns.selector import Selector
    from handloom.teams.patterns.supervisor import Supervisor
    from handloom.teams.patterns.swarm import Swarm
    from handloom.teams.remote import Remote
    from handloom.teams.schedule import Schedule
    from handloom.teams.stop import External, MaxMessages, StopMessage, TextMention, When
    from handloom.teams.waits import Sleep, Wait, wait_for
    from handloom.tools.base import OutcomeUnknownError
    from handloom.tools.function import tool
    from handloom.tools.mcp.toolset import MCPTools
    from handloom.tools.memory import memory_tools
    from handloom.tools.resources import resource
    from handloom.tools.sandbox.sandbox import Sandbox
    from handloom.user_code.context import Context
    from handloom.worker import serve
    from handloom_contracts.deltas import Delta
    from handloom_contracts.events import Event
    from handloom_contracts.memory import MemoryEntry
    from handloom_contracts.messages import File, Media, Message, Usage
    from handloom_contracts.topology import Budget

# A name loads when it is first used, so that a command or a container pays only for what it needs.
_HOMES = {
    "handloom.client": "BlockingClient Client connect",
    "handloom.core.views.results": "Result",
    "handloom.client.subscriptions": "Subscriptions",
    "handloom.errors": (
        "ConflictError ForbiddenError HandloomError NotFoundError UnavailableError UsageError"
    ),
    "handloom.models": "Adapter Model Price",
    "handloom.teams.agent": "Agent",
    "handloom.teams.code_executor": "CodeExecutor",
    "handloom.user_code.context": "Context",
    "handloom.teams.control_tools": "ask_user handoff",
    "handloom.teams.function": "Reply node",
    "handloom.teams.helpers": "END Send",
    "handloom.teams.hooks": "Hooks Veto",
    "handloom.teams.human": "Human",
    "handloom.tools.mcp.toolset": "MCPTools",
    "handloom.teams.patterns.graph": "Graph",
    "handloom.teams.patterns.parallel": "Parallel",
    "handloom.teams.patterns.plan_act_reflect": "PlanActReflect",
    "handloom.teams.patterns.plan_execute": "PlanExecute",
    "handloom.teams.patterns.round_robin": "RoundRobin",
    "handloom.teams.patterns.selector": "Selector",
    "handloom.teams.patterns.supervisor": "Supervisor",
    "handloom.teams.patterns.swarm": "Swarm",
    "handloom.tools.sandbox.sandbox": "Sandbox",
    "handloom.teams.stop": "External MaxMessages StopMessage TextMention When",
    "handloom.tools.base": "OutcomeUnknownError",
    "handloom.teams.remote": "Remote",
    "handloom.tools.function": "tool",
    "handloom.tools.resources": "resource",
    "handloom.teams.schedule": "Schedule",
    "handloom.teams.waits": "Sleep Wait wait_for",
    "handloom.core.views.user.items": "UserItem UserThread",
    "handloom.tools.memory": "memory_tools",
    "handloom_contracts.memory": "MemoryEntry",
    "handloom.worker": "serve",
    "handloom_contracts.deltas": "Delta",
    "handloom_contracts.events": "Event",
    "handloom_contracts.messages": "File Usage Media Message",
    "handloom_contracts.topology": "Budget",
}

__all__ = [
    "END",
    "Adapter",
    "Agent",
    "BlockingClient",
    "Budget",
    "Client",
    "CodeExecutor",
    "ConflictError",
    "Context",
    "Delta",
    "Event",
    "External",
    "File",
    "ForbiddenError",
    "Graph",
    "HandloomError",
    "Hooks",
    "Human",
    "MCPTools",
    "MaxMessages",
    "Media",
    "MemoryEntry",
    "Message",
    "Model",
    "NotFoundError",
    "OutcomeUnknownError",
    "Parallel",
    "PlanActReflect",
    "PlanExecute",
    "Price",
    "Remote",
    "Reply",
    "Result",
    "RoundRobin",
    "Sandbox",
    "Schedule",
    "Selector",
    "Send",
    "Sleep",
    "StopMessage",
    "Subscriptions",
    "Supervisor",
    "Swarm",
    "TextMention",
    "UnavailableError",
    "Usage",
    "UsageError",
    "UserItem",
    "UserThread",
    "Veto",
    "Wait",
    "When",
    "ask_user",
    "connect",
    "handoff",
    "memory_tools",
    "node",
    "resource",
    "serve",
    "tool",
    "wait_for",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(home), name)
        raise AttributeError(f"module 'handloom' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
