"""Fits the tools that name a `Remote` to the run, whose topology knows what the code cannot."""

from copy import copy
from functools import lru_cache

from handloom.agents.environment import Environment
from handloom.core.tasks import Task, TeamTask, parent_path
from handloom.teams.a2a.node import A2AAgent
from handloom.teams.control_tools import Delegate, Transfer
from handloom.teams.remote import Remote
from handloom.tools.base import BaseTool


def in_this_run(tool: BaseTool, env: Environment) -> BaseTool | None:
    """With its owner's description. None for a handoff that has nowhere to go in this run."""
    if not isinstance(tool, Delegate | Transfer) or not isinstance(tool.member, Remote | A2AAgent):
        return tool
    if isinstance(tool, Delegate):
        member = env.task.spec.children.get(tool.member.name)
    else:
        leaving: Task | None = env.team if tool.scope == "parent" else env.task
        team = env.run.tasks.get(parent_path(leaving.path)) if leaving else None
        if not leaving or not isinstance(team, TeamTask):
            return None
        is_allowed = tool.target in team.spec.handoffs.get(leaving.spec.name, ())
        member = team.spec.children[tool.target] if is_allowed else None
    return _described(tool, member.description) if member else None


@lru_cache(maxsize=1024)
def _described(tool: Delegate[Remote] | Transfer, description: str) -> BaseTool:
    if tool.is_described or not description:
        return tool
    described = copy(tool)
    described.describe(description)
    return described
