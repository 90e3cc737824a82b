"""An agent: a model, its tools, and the loop between them.

The loop keeps nothing in memory. Each pass reads where the task's journal stands, so a step that
was cut off goes on in another process exactly as it would have here.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

from handloom.core.decide import steering
from handloom.core.guards import AlreadyRecordedError
from handloom.errors import StepError, UsageError
from handloom.models import Completion, Model, OutputSchema, Prompt, as_model, warm_up
from handloom.teams import answers
from handloom.teams.compaction import compacted
from handloom.teams.context import context_of
from handloom.teams.control_tools import Delegate, Transfer
from handloom.teams.function import state_update
from handloom.teams.hooks import Hooks, Veto
from handloom.teams.member import Member, Node, Scope
from handloom.teams.model_calls import call_model, failures
from handloom.teams.step import Pause, Step
from handloom.teams.tool_calls import Tools, advance_calls, arguments_of
from handloom.teams.view import view_of
from handloom.tools.base import BaseTool, Effect, Toolset
from handloom.tools.function import Tool
from handloom.user_code.calling import call, describe
from handloom.user_code.context import Context
from handloom.user_code.options import checked_count, checked_list
from handloom.user_code.values import as_message, jsonable
from handloom_contracts.facts import HandedOff, ModelReplied, Outcome, Replied
from handloom_contracts.messages import Message, ToolCall
from handloom_contracts.topology import NodeSpec

LONGEST_RESULT = 200_000
"""Characters of one tool result that a model is shown."""

Results = list[tuple[ToolCall, Message]]

_swarm_transfer = lru_cache(maxsize=1024)(Transfer)


class Agent(Node):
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

    async def perform(self, step: Step) -> Outcome:
        tools = await self._tools(step)
        while True:
            if step.task.calls:
                await advance_calls(step, (await _last_round(step))[0], tools, self.hooks)
                if step.task.calls:
                    raise Pause
            reply, results = await _last_round(step)
            if results and (outcome := self.after_calls(step, reply, results, tools)):
                return await self._saved(step, outcome)
            await self._check_limits(step)
            answer = await self._ask(step, tools)
            message, feedback = step.sign(answer.message), None
            try:
                message = await self._screened(step, message)
                if not message.calls:
                    outcome = self.conclude(step, message)
                    return await self._saved(
                        step, outcome.model_copy(update={"usage": answer.usage})
                    )
            except Veto as veto:
                message, feedback = _rewritten(message, calls=()), describe(veto) or "Try again."
            await step.record(ModelReplied(message=message, feedback=feedback, usage=answer.usage))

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
        elif not reply.text.strip() and all(m.role != "tool" for m in step.task.steps):
            raise Veto("Your reply was empty. Answer again.")
        return Replied(message=reply)

    def after_calls(
        self, step: Step, reply: Message, results: Results, tools: Tools
    ) -> Outcome | None:
        """The outcome, if these results end the turn."""
        good = [(tools.get(c.name), c, result) for c, result in results if not result.failed]
        for tool, made, _ in good:
            if isinstance(tool, Transfer):
                return HandedOff(handoff=tool.handoff(arguments_of(made)))
        for tool, _, result in good:
            if isinstance(tool, Effect) and tool.ends_turn:
                return Replied(message=step.sign(as_message("assistant", result)))
        return None

    async def _tools(self, step: Step) -> Tools:
        tools: dict[str, BaseTool] = {}
        if (team := step.team) and team.spec.pattern.kind == "swarm":
            for target in team.spec.handoffs.get(self.name, ()):
                transfer = _swarm_transfer(target, team.spec.children[target].description)
                tools[transfer.name] = transfer
        for toolset in self.toolsets:
            for tool in await toolset.tools():
                if tools.setdefault(tool.name, tool) is not tool:
                    raise UsageError(
                        f"Two tools are named {tool.name!r}. Give one's toolset a `prefix`, or "
                        "leave it out with `only`."
                    )
        # A run keeps the topology that it started with, whatever has been deployed since.
        members = step.task.spec.children
        for name, tool in self.tools.items():
            if not isinstance(tool, Delegate) or tool.member.name in members:
                tools[name] = tool
        return tools

    async def _check_limits(self, step: Step) -> None:
        task = step.task
        if task.refusals > self.max_repairs:
            last = (await step.load(task.steps[-1])).text
            detail = f"{self.name!r} gave {task.refusals} invalid answers. It was last told: {last}"
            raise StepError("invalid_answer", detail)
        if task.replies >= (limit := task.spec.max_turns or self.max_turns):
            detail = f"{self.name!r} gave no answer in {limit} replies. Retry, or raise max_turns."
            raise StepError("max_tool_turns", detail)

    async def _ask(self, step: Step, tools: Tools) -> Completion:
        while steered := steering(step.thread):
            with suppress(AlreadyRecordedError):
                await step.record(steered)
        instructions = self.instructions
        if callable(instructions):
            instructions = str(await call(instructions, await context_of(step)))
        system = f"You are {self.name}. {self.role(step)}".strip() + f"\n\n{instructions}"
        schemas = [tool.schema for tool in tools.values()]
        shown = self.streams and not any(hooks.after_model for hooks in self.hooks)
        while True:
            view = await view_of(step, self.longest_result)
            prompt = Prompt(system.strip(), view.messages, schemas, self.output_schema(step))
            prompt = await self._vetted(step, prompt)
            if await compacted(step, self.models, prompt, view, self._vetted):
                continue
            failed_before = len(failures(step))
            try:
                return await call_model(step, self.models, prompt, shown=shown)
            except StepError as error:
                if error.reason != "model_overflow" or len(failures(step)) == failed_before:
                    raise

    async def _vetted(self, step: Step, prompt: Prompt) -> Prompt:
        for hook in filter(None, (hooks.before_model for hooks in self.hooks)):
            try:
                prompt = await call(hook, await context_of(step), prompt) or prompt
            except Veto as veto:
                raise StepError("vetoed", str(veto)) from None
        return prompt

    async def _screened(self, step: Step, message: Message) -> Message:
        for hook in filter(None, (hooks.after_model for hooks in self.hooks)):
            if (text := await call(hook, await context_of(step), message)) is not None:
                message = _rewritten(message, text=as_message("assistant", text).content)
        return message

    async def _saved(self, step: Step, outcome: Outcome) -> Outcome:
        if not self.save_as or not outcome.message:
            return outcome
        update = state_update(await context_of(step), {self.save_as: outcome.message.value})
        return outcome.model_copy(update={"update": update})


def _rewritten(message: Message, **changes: Any) -> Message:
    """A provider's own form of a reply no longer fits once the reply is changed."""
    same = all(getattr(message, name) == value for name, value in changes.items())
    return message if same else message.model_copy(update=changes | {"native": None})


async def _last_round(step: Step) -> tuple[Message, Results]:
    """The model's latest reply, and the results that its calls have."""
    results: dict[str | None, Message] = {}
    for message in reversed(step.task.steps):
        message = await step.load(message)
        if message.role == "assistant":
            return message, [(c, results[c.id]) for c in message.calls if c.id in results]
        results[message.call_id] = message
    return Message(role="assistant"), []


def _by_name(agent: str, tools: Sequence[BaseTool | Callable[..., Any]]) -> dict[str, BaseTool]:
    named: dict[str, BaseTool] = {}
    for each in tools:
        if isinstance(each, Member):
            raise UsageError(f"{agent!r} has {each.name!r} among its tools. Use `.as_tool()`.")
        tool = each if isinstance(each, BaseTool) else Tool(each)
        if named.setdefault(tool.name, tool) is not tool:
            raise UsageError(f"{agent!r} has two tools named {tool.name!r}. Rename one.")
    return named
