"""An agent: a model, its instructions and its tools."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, TypeAdapter

from handloom.core.step import NodeTraits, Step
from handloom.errors import UsageError
from handloom.models import Model, OutputSchema, as_model, warm_up
from handloom.teams import answers
from handloom.teams.control_tools import Delegate, Scope, Transfer
from handloom.teams.hooks import Hooks, Veto
from handloom.teams.member import Member, Results, ToolUser
from handloom.teams.state import Answer
from handloom.tools.base import BaseTool, Toolset
from handloom.tools.function import Tool
from handloom.user_code.context import Context
from handloom.user_code.options import checked_count, checked_list
from handloom.user_code.values import as_message, jsonable
from handloom_contracts.facts import Outcome, Replied
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec

LONGEST_RESULT = 200_000
"""Characters of one tool result that a model is shown."""


class Agent(ToolUser):
    """A member that a model speaks for.

    `output` is a pydantic model that the answer must fit, and `save_as` a field of the team's state
    to write it to. A `route_only` agent must hand off. `max_turns` bounds the model's replies in
    one turn, and `max_repairs` how many of them may be sent back as invalid.
    """

    streams = True

    def __init__(
        self,
        name: str,
        model: str | Model,
        *,
        description: str = "",
        instructions: str | Callable[[Context], Any] = "",
        tools: Sequence[BaseTool | Toolset | Callable[..., Any]] = (),
        output: type[BaseModel] | None = None,
        save_as: str | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        fallbacks: Sequence[str | Model] = (),
        hooks: Hooks | Sequence[Hooks] = (),
        route_only: bool = False,
        max_turns: int = 50,
        max_repairs: int = 2,
        timeout: float | None = None,
    ) -> None:
        super().__init__(name, description, timeout)
        tools = checked_list(name, "tools", tools)
        fallbacks = checked_list(name, "fallbacks", fallbacks)
        self.models = [as_model(model, base_url, api_key_env), *map(as_model, fallbacks)]
        self.instructions, self.save_as, self.route_only = instructions, save_as, route_only
        self.toolsets = [each for each in tools if isinstance(each, Toolset)]
        self.tools = _by_name(name, [each for each in tools if not isinstance(each, Toolset)])
        self.hooks = list(hooks) if isinstance(hooks, Sequence) else [hooks]
        if not all(isinstance(each, Hooks) for each in self.hooks):
            raise UsageError(f"{name!r}: give hooks as in hooks=Hooks(after_model=function).")
        self.max_turns = checked_count(name, "max_turns", max_turns)
        self.max_repairs = checked_count(name, "max_repairs", max_repairs, 0)
        self.traits = NodeTraits("agent", max_turns=max_turns, max_repairs=max_repairs)
        if output is not None and not (isinstance(output, type) and issubclass(output, BaseModel)):
            raise UsageError(f"The output of {name!r} must be a pydantic model, not {output!r}.")
        self._output = TypeAdapter(output) if output else None
        self._schema = OutputSchema(output.__name__, output.model_json_schema()) if output else None

    @property
    def longest_result(self) -> int:
        return min(LONGEST_RESULT, self.models[0].window or LONGEST_RESULT)

    def children(self) -> Sequence[Member]:
        delegates = (tool for tool in self.tools.values() if isinstance(tool, Delegate))
        return list(dict.fromkeys(delegate.member for delegate in delegates))

    def hands_to(self, scope: Scope) -> list[str]:
        transfers = (tool for tool in self.tools.values() if isinstance(tool, Transfer))
        return [transfer.target for transfer in transfers if transfer.scope == scope]

    def spec(self) -> NodeSpec:
        return NodeSpec(
            kind="node",
            name=self.name,
            description=self.description,
            model=self.models[0].name,
            max_turns=self.max_turns,
            members=tuple(member.spec() for member in self.children()),
        )

    async def start(self) -> None:
        for model in self.models:
            try:
                model.check()
            except UsageError as error:
                raise UsageError(f"{self.name}: {error}") from None
        for model in self.models:
            await warm_up(model)

    async def close(self) -> None:
        for toolset in self.toolsets:
            await toolset.close()

    def without_model(self, step: Step) -> Outcome | None:
        """The outcome, if there is nothing to ask the model."""
        return None

    def role(self, step: Step) -> str:
        """What the system prompt says between the agent's name and its instructions."""
        return self.description

    def output_schema(self, step: Step) -> OutputSchema | None:
        return self._schema

    def conclude(self, step: Step, reply: Message) -> Outcome:
        """The outcome of a reply with no calls. A `Veto` sends the reply back."""
        if self.route_only:
            raise Veto("Do not answer yourself. Call one of your transfer tools now.")
        if self._output:
            value = jsonable(answers.parse(reply.text, self._output))
            reply = reply.model_copy(update={"data": value})
        elif not reply.text.strip() and not reply.media:
            raise Veto("Your reply was empty. Answer again.")
        return Replied(message=reply)

    def saved(self, message: Message) -> object:
        """What `save_as` writes. A typed answer is given whole, so it is validated only once."""
        if self._output and message.data is not None:
            with suppress(Veto):
                return Answer(answers.parse(message.text, self._output), message.data)
        return message.value

    def conclude_calls(self, step: Step, reply: Message, results: Results) -> Outcome:
        """The outcome of a reply whose calls end the turn."""
        return Replied(message=step.task.sign(as_message("assistant", results[0][1])))


def _by_name(agent: str, tools: Sequence[BaseTool | Callable[..., Any]]) -> dict[str, BaseTool]:
    named: dict[str, BaseTool] = {}
    for each in tools:
        if isinstance(each, Member):
            raise UsageError(f"{agent!r} has {each.name!r} among its tools. Use `.as_tool()`.")
        tool = each if isinstance(each, BaseTool) else Tool(each)
        if named.setdefault(tool.schema.name, tool) is not tool:
            raise UsageError(f"{agent!r} has two tools named {tool.name!r}. Rename one.")
    return named
