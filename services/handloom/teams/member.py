"""What every member of a team is: a node, or a team itself."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from inspect import currentframe

from pydantic import BaseModel, JsonValue
from pydantic_core import to_json

from handloom.core.step import NodeTraits, Step
from handloom.teams.control_tools import Delegate, Scope
from handloom.teams.hooks import Hooks
from handloom.tools.base import BaseTool, Toolset
from handloom.user_code.context import Context
from handloom.user_code.options import checked_name, checked_seconds
from handloom_contracts.facts import Called, Outcome
from handloom_contracts.messages import Message, ToolCall
from handloom_contracts.topology import NodeSpec, Spec

Results = list[tuple[ToolCall, Message]]


class Member(ABC):
    on_timeout: "Member | str | None" = None
    """For a wait, who runs in place of what would follow it."""

    def __init__(self, name: str, description: str) -> None:
        self.name = checked_name(name)
        self.description = description
        self.declared_in = _calling_module()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    def spec(self) -> Spec:
        """Its shape as pure data. Raises `UsageError` for a mistake in the declaration."""

    def children(self) -> Sequence["Member"]:
        return ()

    def walk(self) -> Iterator["Member"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def hands_to(self, scope: Scope) -> list[str]:
        """Whom it may hand to: in its own team, or in the team above that."""
        return []

    def as_tool(
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        input: type[BaseModel] | None = None,
    ) -> "Delegate[Member]":
        """A tool that runs this member in its own service. It sees only the call's arguments."""
        return Delegate(self, name or self.name, description or self.description, input)


class Node(Member):
    """Runs user code or calls a model. It has a subject, and any number of replicas."""

    traits: NodeTraits

    def __init__(self, name: str, description: str = "", timeout: float | None = None) -> None:
        super().__init__(name, description)
        self.timeout = checked_seconds(name, "timeout", timeout)

    async def start(self) -> None:
        """Called by the worker that hosts it. Raises `UsageError` if it cannot work here."""

    async def close(self) -> None:
        """Called when that worker stops."""

    def spec(self) -> NodeSpec:
        return NodeSpec(kind="node", name=self.name, description=self.description)


class CodeNode(Node):
    """A node whose step is one piece of code, with no journal."""

    traits = NodeTraits("code")

    @abstractmethod
    async def run(self, ctx: Context, step: Step) -> Outcome: ...


class ToolUser(Node):
    """A node whose step is a journal of tool calls."""

    tools: dict[str, BaseTool]
    toolsets: Sequence[Toolset] = ()
    hooks: Sequence[Hooks] = ()


class CallingNode(ToolUser):
    """Its code chooses its calls, as a model would, and they are journalled in the same way."""

    traits = NodeTraits("calling")

    def __init__(self, name: str, description: str, tools: Sequence[BaseTool]) -> None:
        super().__init__(name, description)
        self.tools = {tool.name: tool for tool in tools}

    @abstractmethod
    async def proceed(self, ctx: Context, step: Step, results: Results) -> Outcome | Called:
        """The outcome or the next call, given all the step's calls so far and their results."""

    def call(
        self, step: Step, tool: str, arguments: JsonValue = None, *, note: JsonValue = None
    ) -> Called:
        written = to_json(arguments or {}).decode()
        made = ToolCall(id=f"call_{len(step.task.steps)}", name=tool, arguments=written)
        return Called(message=step.task.sign(Message(role="assistant", calls=(made,))), note=note)


def _calling_module() -> str:
    """The name of the user's module that is declaring a member. A release digests its source."""
    names = (
        str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(currentframe())
    )
    return next((name for name in names if name.partition(".")[0] != "handloom"), "")


def name_of(member: "Member | str") -> str:
    return member.name if isinstance(member, Member) else member
