"""Does to one tool call what the core has decided, and notes what the user's code says of it."""

import asyncio
import logging
from copy import deepcopy
from functools import partial
from typing import cast

from pydantic_core import from_json, to_json

from handloom.agents.context import context_of
from handloom.agents.environment import Environment
from handloom.agents.toolbox import Toolbox
from handloom.core.calls import Call, State
from handloom.core.decide import tool_result
from handloom.core.step import Findings
from handloom.errors import UsageError
from handloom.teams.control_tools import Delegate
from handloom.teams.function import retry_wait
from handloom.teams.member import Member, Results, ToolUser
from handloom.tools.base import (
    Arguments,
    Effect,
    OutcomeUnknownError,
    ToolError,
    as_result,
    check_finite,
    error_result,
    lost_result,
)
from handloom.user_code.calling import call as call_user
from handloom.user_code.calling import describe
from handloom.user_code.context import Context
from handloom_contracts.facts import Answered, Asked, Called, Delegated, Fact, ToolStarted
from handloom_contracts.messages import Message, ToolCall

logger = logging.getLogger(__name__)


def arguments_of(call: ToolCall) -> Arguments:
    try:
        arguments = from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    check_finite(arguments)
    return arguments


async def last_reply(env: Environment) -> Message:
    """The model's latest reply in this step."""
    return await env.load(next(m for m in reversed(env.task.steps) if m.role == "assistant"))


async def results_so_far(env: Environment) -> Results:
    """Each of the step's finished calls, with its result."""
    made: dict[str | None, ToolCall] = {}
    results = []
    for message in [await env.load(each) for each in env.task.steps]:
        made |= {call.id: call for call in message.calls}
        if message.role == "tool":
            results.append((made[message.call_id], message))
    return results


async def resume(env: Environment, asked: Asked) -> None:
    written = to_json((await env.load(asked.message)).data).decode()
    made = ToolCall(id=f"call_{asked.request}", name=asked.tool, arguments=written)
    message = env.task.sign(Message(role="assistant", calls=(made,)))
    await env.record(Called(message=message, resumes=asked.call))


class OpenCall:
    def __init__(self, agent: ToolUser, env: Environment, toolbox: Toolbox, key: str) -> None:
        self._hooks, self._env, self._tools, self._key = agent.hooks, env, toolbox.tools, key
        self.findings = Findings()
        self._ctx: Context

    async def check(self) -> None:
        env, found = self._env, Findings(checked=True, invalid=True)
        call = env.task.call(self._key)
        made = next(each for each in (await last_reply(env)).calls if each.id == call.id)
        found = found._replace(forged=env.is_forged(call) or await self._is_misled(call, made))
        if call.state == State.ANSWERED and not found.forged:
            self.findings = found
            return
        edit = call.earlier_edit if found.forged else call.edit
        edited = (await env.load(edit)).data if edit else None
        self._ctx = await context_of(env, call.key)
        try:
            arguments = edited if isinstance(edited, dict) else arguments_of(made)
            found = found._replace(arguments=arguments)
            if not (tool := self._tools.get(call.name)):
                known = ", ".join(self._tools) or "none"
                raise ToolError(f"There is no tool named {call.name!r}. The tools are: {known}.")
            tool.check(deepcopy(arguments))
            found = found._replace(invalid=False)
            for hook in filter(None, (hooks.before_tool for hooks in self._hooks)):
                await call_user(hook, self._ctx, tool.name, tool.values(deepcopy(arguments)))
            needed = isinstance(tool, Effect) and await tool.needs_approval(deepcopy(arguments))
            self.findings = found._replace(needs_approval=needed)
        except Exception as error:
            self.findings = found._replace(refusal=describe(error))

    async def run(self) -> None:
        call, found = self._env.task.call(self._key), self.findings
        tool = cast("Effect", self._tools[call.name])
        if found.tries:
            await asyncio.sleep(retry_wait(found.tries - 1))
        await self._env.record(ToolStarted(call=call.key, tool=tool.name))
        found = found._replace(tries=found.tries + 1, result=None, recovery=None)
        try:
            found = found._replace(result=await self._env.invoke(call, partial(self._try, tool)))
        except OutcomeUnknownError as error:
            found = found._replace(runs_on=found.runs_on or isinstance(error, _RunsOnError))
        self.findings = found

    async def recover(self) -> None:
        tool, found = (
            cast("Effect", self._tools[self._env.task.call(self._key).name]),
            self.findings,
        )
        if found.tries:
            await asyncio.sleep(retry_wait(found.tries - 1))
        try:
            bound = tool.bind(self._arguments(), self._ctx)
            result = await call_user(tool.recover, **bound) if tool.recover else None
        except Exception as error:
            logger.warning("%s could not recover: %s", tool.name, describe(error))
            self.findings = found._replace(recovery="failed")
        else:
            result = None if result is None else await self._screened(tool, as_result(result))
            self.findings = found._replace(recovery="found" if result else "nothing", result=result)

    async def delegate(self) -> None:
        tool = cast("Delegate[Member]", self._tools[self._env.task.call(self._key).name])
        brief = tool.brief(self._arguments())
        await self.record(Delegated(call=self._key, member=tool.member.name, message=brief))

    async def finish(self, result: Message | Answered) -> None:
        task = self._env.task
        if isinstance(answer := result, Answered):
            said = await self._env.load(answer.message or Message(role="user"))
            rejection = f"Rejected by {answer.by}. {said.content}".strip()
            result = as_result(said) if answer.decision == "reply" else error_result(rejection)
        await self.record(tool_result(task, task.call(self._key), cast("Message", result)))

    async def record(self, fact: Fact) -> None:
        """A fact that cannot be stored ends the call with an error that says so."""
        task = self._env.task
        call = task.call(self._key)
        try:
            await self._env.record(fact)
        except UsageError as error:
            lost = lost_result(error) if call.started else error_result(describe(error))
            await self._env.record(tool_result(task, call, lost))

    async def _is_misled(self, call: Call, made: ToolCall) -> bool:
        """Whether a signed approval was given for another call than the one that would be made."""
        env, asked = self._env, call.asked
        if not (env.checks_signatures and asked and call.approval):
            return False
        if (asked.data.call, asked.data.tool) != (call.key, call.name):
            return True
        if call.approval.data.message:
            return False
        try:
            due = (await env.load(call.edit)).data if call.edit else arguments_of(made)
        except ToolError:
            return False
        return to_json(due) != to_json((await env.load(asked.data.message)).data)

    def _arguments(self) -> Arguments:
        """A copy, so that one try cannot change what the next is given."""
        return deepcopy(self.findings.arguments or {})

    async def _try(self, tool: Effect) -> Message:
        try:
            async with asyncio.timeout(tool.timeout) as limit:
                result = await tool.run(self._arguments(), self._ctx)
        except Exception as error:
            if limit.expired() and not tool.stoppable:
                raise _RunsOnError from None
            if limit.expired() or isinstance(error, OutcomeUnknownError):
                raise OutcomeUnknownError from None
            logger.debug("Tool %s failed.", tool.name, exc_info=True)
            result = error_result(describe(error))
        return await self._screened(tool, result)

    async def _screened(self, tool: Effect, result: Message) -> Message:
        try:
            for hook in filter(None, (hooks.after_tool for hooks in self._hooks)):
                if (other := await call_user(hook, self._ctx, tool.name, result)) is not None:
                    result = as_result(other).model_copy(update={"failed": result.failed})
        except Exception as error:
            return error_result(f"The call was made, and its result withheld: {describe(error)}")
        return result


class _RunsOnError(OutcomeUnknownError):
    """The call timed out, and its thread may yet take effect."""
