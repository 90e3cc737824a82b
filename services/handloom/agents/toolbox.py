"""The tools that an agent has in one step, and what the core is told of them."""

import json
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from handloom.agents.environment import Environment
from handloom.agents.remote_tools import in_this_run
from handloom.core.step import ToolTraits
from handloom.core.tasks import key_of
from handloom.errors import UsageError
from handloom.teams.control_tools import Delegate, Question, Transfer, Waiting
from handloom.teams.member import ToolUser
from handloom.tools.base import BaseTool, Effect
from handloom_contracts.facts import USER

_offered_transfer = lru_cache(maxsize=1024)(Transfer)
_known: WeakKeyDictionary[BaseTool, ToolTraits] = WeakKeyDictionary()


class Toolbox(NamedTuple):
    tools: dict[str, BaseTool]
    traits: dict[str, ToolTraits]


async def toolbox_of(agent: ToolUser, env: Environment) -> Toolbox:
    tools: dict[str, BaseTool] = {}
    if (team := env.team) and team.spec.pattern.offers_handoffs:
        for target in team.spec.handoffs.get(agent.name, ()):
            transfer = _offered_transfer(target, team.spec.children[target].description)
            tools[transfer.name] = transfer
    for toolset in agent.toolsets:
        for tool in await toolset.tools():
            if tools.setdefault(tool.name, tool) is not tool:
                raise UsageError(
                    f"Two tools are named {tool.name!r}. Give one's toolset a `prefix`, or "
                    "leave it out with `only`."
                )
    # A run keeps the topology that it started with, whatever has been deployed since.
    members = env.task.spec.children
    for name, tool in agent.tools.items():
        is_gone = isinstance(tool, Delegate) and tool.member.name not in members
        # The run that makes a background call has this agent alone.
        if is_gone or (isinstance(tool, Transfer) and env.run.request.data.resumes):
            continue
        if offered := in_this_run(tool, env):
            tools[name] = offered
    for tool in tools.values():
        if tool not in _known:
            _known[tool] = _traits_of(tool)
    return Toolbox(tools, {name: _known[tool] for name, tool in tools.items()})


def _traits_of(tool: BaseTool) -> ToolTraits:
    match tool:
        case Transfer():
            return ToolTraits("transfer", target=tool.target)
        case Question():
            return ToolTraits("question", approver=USER, request_timeout=tool.timeout)
        case Waiting():
            return ToolTraits("wait", target=tool.signal, request_timeout=tool.seconds)
        case Effect():
            parameters = tool.schema.parameters
            return ToolTraits(
                "effect",
                parameters=parameters,
                fingerprint=key_of(json.dumps(_meaning(parameters), sort_keys=True, default=str)),
                approver=tool.approver,
                request_timeout=tool.approval_timeout,
                read_only=tool.read_only,
                idempotent=tool.idempotent,
                recoverable=tool.recover is not None,
                keyed=tool.keyed,
                retries=tool.retries,
                background=tool.background,
                ends_turn=tool.ends_turn,
            )
    return ToolTraits("delegate")


def _meaning(schema: Any) -> Any:
    """The schema without its prose, so that a better docstring voids no approval."""
    if isinstance(schema, dict):
        prose = {key for key in ("title", "description") if isinstance(schema.get(key), str)}
        return {
            key: value if key == "default" else _meaning(value)
            for key, value in schema.items()
            if key not in prose
        }
    return list(map(_meaning, schema)) if isinstance(schema, list) else schema
