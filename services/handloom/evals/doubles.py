"""A copy of an app in which whatever reaches the world is answered from a case instead."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any, TypeVar

from handloom.core.step import Step
from handloom.core.teams.splicing import spliced
from handloom.errors import NotFoundError, StepError
from handloom.evals.cases import Case
from handloom.evals.recordings import Key, Recording, key_of, recording_of
from handloom.models import ToolSchema
from handloom.teams.agent import Agent
from handloom.teams.app import App
from handloom.teams.control_tools import Waiting
from handloom.teams.function import Function
from handloom.teams.helpers import Judge, Reducer, Router
from handloom.teams.human import Human
from handloom.teams.member import CodeNode, Node
from handloom.teams.waits import Sleep
from handloom.tools.base import Arguments, BaseTool, Effect, ToolError, Toolset, as_result
from handloom.tools.resources import Resources
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom.user_code.options import Generated
from handloom_contracts.facts import Outcome, Replied
from handloom_contracts.messages import Message

T = TypeVar("T")

# Each trial's thread then has a memory of its own.
_LABELS = {"handloom.memory": "private"}


class World:
    """Answers for the world in one trial of a case."""

    def __init__(self, case: Case, team: str) -> None:
        self.case = case
        self.recording = recording_of(case.past, team) if case.past else Recording()
        self.unanswered: list[str] = []
        """The calls that had neither a record nor a stub."""
        self._used: Counter[Key] = Counter()

    def runs(self) -> list[dict[str, Any]]:
        """The task and the options of each run, in order."""
        case = self.case
        recorded = [
            {
                "task": each.message.value,
                "media": each.message.media,
                "config": {**each.config, **case.config},
                "labels": each.labels | _LABELS,
            }
            for each in (self.recording.requests if case.task is None else ())
        ]
        tasks = [task for task in (case.task, *case.then) if task is not None]
        written = [{"task": task, "config": case.config, "labels": _LABELS} for task in tasks]
        return [*recorded, *written]

    def recorded(self, answers: Mapping[Key, Sequence[T]], key: Key) -> T | None:
        """Each answer in turn, and then the last one again."""
        if not (known := answers.get(key)):
            return None
        self._used[key] += 1
        return known[min(self._used[key], len(known)) - 1]

    def lacking(self, key: Key) -> str:
        self.unanswered.append(f"{key[0]} {key[1][:200]}")
        return f"This eval has no record of {key[0]!r} for that input, and no stub for it."


Worlds = Mapping[str, World]
"""By the id of the trial's thread."""


class Doubled:
    """`live` names the tools and members that really run. The user's objects are not changed."""

    def __init__(self, app: App, worlds: Worlds, live: Collection[str]):
        self._worlds, self._live = worlds, set(live)
        self.real: list[str] = []
        """All that will really run, in words."""
        self._known: set[str] = set()
        self.app = doubled = copy(app)
        doubled.schedules, doubled.resources = type(app.schedules)(), Resources()
        doubled.nodes = {name: self._node(node) for name, node in app.nodes.items()}
        described = {n: d for w in worlds.values() for n, d in w.recording.descriptions.items()}
        for name, remote in app.remotes.items():
            description = remote.description or described.get(name, "")
            doubled.nodes.setdefault(name, _RecordedMember(name, description, worlds))
        doubled.members = {**app.members, **doubled.nodes}
        served = {name: doubled.nodes[name].spec() for name in app.remotes}
        doubled.teams = {name: spliced(team, served) for name, team in app.teams.items()}
        has_toolsets = any(isinstance(n, Agent) and n.toolsets for n in app.nodes.values())
        if (unknown := self._live - self._known) and not has_toolsets:
            raise NotFoundError(
                f"{min(unknown)!r} cannot run for real, as it is none of this app's tools or "
                f"members. These can: {', '.join(sorted(self._known)) or 'none'}."
            )
        self.real += (f"the MCP tool {name}" for name in sorted(unknown))

    def stands_in_for(self, name: str) -> bool:
        return isinstance(self.app.nodes.get(name), _RecordedMember)

    def _node(self, node: Node) -> Node:
        if isinstance(node, Agent):
            agent = copy(node)
            agent.tools = {name: self._tool(tool) for name, tool in node.tools.items()}
            agent.toolsets = [_RecordedTools(t, self._worlds, self._live) for t in node.toolsets]
            self.real += [f"the MCP servers of {node.name}, to list their tools"] * bool(
                node.toolsets
            )
            return agent
        is_ours = isinstance(node, Function) and getattr(
            node.function, "__module__", ""
        ).startswith("handloom.")
        if is_ours or isinstance(node, Router | Judge | Reducer | Human):
            return node
        if isinstance(node, Sleep):
            return _Skipped(node.name, node.description)
        if self._is_live("member", node.name, node):
            return node
        return _RecordedMember(node.name, node.description, self._worlds)

    def _tool(self, tool: BaseTool) -> BaseTool:
        if not isinstance(tool, Effect | Waiting) or self._is_live("tool", tool.name, tool):
            return tool
        return _RecordedTool(tool, self._worlds)

    def _is_live(self, kind: str, name: str, declared: object) -> bool:
        self._known.add(name)
        if name in self._live:
            opened = [f"the resource {r.name}" for r in getattr(declared, "resources", {}).values()]
            self.real += [each for each in (f"the {kind} {name}", *opened) if each not in self.real]
        return name in self._live


class _RecordedTool(Effect):
    """It has the real tool's schema, checks and approval rule, and none of its code."""

    def __init__(self, real: BaseTool, worlds: Worlds) -> None:
        super().__init__(real.name, "", {}, {"idempotent": True})
        self._real, self._worlds = real, worlds
        if isinstance(real, Effect):
            self.approval, self.approver = real.approval, real.approver
            self.background, self.ends_turn = real.background, real.ends_turn

    @property
    def schema(self) -> ToolSchema:
        return self._real.schema

    def check(self, arguments: Arguments) -> None:
        self._real.check(arguments)

    def values(self, arguments: Arguments) -> Arguments:
        return self._real.values(arguments)

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        world, key = self._worlds[ctx.thread_id], key_of(self.name, arguments)
        if result := world.recorded(world.recording.results, key):
            return result
        if self.name not in world.case.stubs:
            raise ToolError(world.lacking(key))
        stub = world.case.stubs[self.name]
        return as_result(await call(stub, **self.values(arguments)) if callable(stub) else stub)


class _RecordedTools(Toolset):
    def __init__(self, real: Toolset, worlds: Worlds, live: Collection[str]) -> None:
        self._real, self._worlds, self._live = real, worlds, live

    async def tools(self, *given: Any, **named: Any) -> Sequence[BaseTool]:
        real = await self._real.tools(*given, **named)
        return [t if t.name in self._live else _RecordedTool(t, self._worlds) for t in real]

    async def close(self) -> None:
        await self._real.close()


class _RecordedMember(CodeNode):
    def __init__(self, name: str, description: str, worlds: Worlds) -> None:
        # A helper's name, such as `review:merge`, is not one that users may give.
        super().__init__(Generated(name), description)
        self._worlds = worlds

    async def run(self, ctx: Context, step: Step) -> Outcome:
        world = self._worlds[ctx.thread_id]
        key = key_of(self.name, [ctx.task, *(result.content for result in ctx.results)])
        if outcome := world.recorded(world.recording.outcomes, key):
            return outcome
        if self.name not in world.case.stubs:
            raise StepError("not_recorded", world.lacking(key))
        stub = world.case.stubs[self.name]
        function: Any = stub if callable(stub) else lambda _: stub
        return await Function(function, "stub").run(ctx, step)


class _Skipped(CodeNode):
    async def run(self, ctx: Context, step: Step) -> Outcome:
        return Replied()
