"""Takes each call of a model's reply to its one result, or to where it waits for someone."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial

from pydantic_core import from_json

from handloom.core.decide import tool_result
from handloom.core.guards import AlreadyRecordedError
from handloom.core.tasks import Call
from handloom.errors import UsageError
from handloom.teams.context import context_of
from handloom.teams.control_tools import Delegate, Question, Transfer
from handloom.teams.function import retry_wait
from handloom.teams.hooks import Hooks
from handloom.teams.step import Step
from handloom.tools.base import (
    Arguments,
    BaseTool,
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
from handloom_contracts.facts import Asked, Delegated, Fact, RequestKind, ToolStarted
from handloom_contracts.messages import Message, ToolCall

logger = logging.getLogger(__name__)

Tools = Mapping[str, BaseTool]


async def advance_calls(step: Step, reply: Message, tools: Tools, hooks: Sequence[Hooks]) -> None:
    """Runs the open calls of `reply` side by side."""
    made = {call.id: call for call in reply.calls}
    open_calls = [call for call in step.task.calls.values() if not call.result and not call.waits]

    async def in_order(calls: Sequence[Call]) -> None:
        for call in calls:
            await _OpenCall(step, call, made[call.id], tools, hooks).advance()

    transfers = [call for call in open_calls if isinstance(tools.get(call.name), Transfer)]
    work = [in_order(transfers), *(in_order([c]) for c in open_calls if c not in transfers)]
    # One call's refusal must not cut off its neighbours, whose effects are under way.
    for error in filter(None, await asyncio.gather(*work, return_exceptions=True)):
        raise error


def arguments_of(call: ToolCall) -> Arguments:
    try:
        arguments = from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    check_finite(arguments)
    return arguments


class _RunsOnError(OutcomeUnknownError):
    """The call timed out, and its thread may yet take effect."""


class _OpenCall:
    def __init__(
        self, step: Step, call: Call, made: ToolCall, tools: Tools, hooks: Sequence[Hooks]
    ) -> None:
        self.step, self.call, self.made, self.tools, self.hooks = step, call, made, tools, hooks
        self.task = step.task
        self.arguments: Arguments = {}

    async def advance(self) -> None:
        with suppress(AlreadyRecordedError):
            outcome = await self._outcome()
            try:
                await self.step.record(self._fact(outcome))
            except UsageError as error:
                made = self.step.task.calls.get(self.call.key, self.call).started
                lost = lost_result(error) if made else error_result(describe(error))
                await self.step.record(self._fact(lost))

    def _fact(self, outcome: Message | Fact) -> Fact:
        return outcome if isinstance(outcome, Fact) else tool_result(self.task, self.call, outcome)

    async def _outcome(self) -> Message | Fact:
        call, answer = self.call, self.call.answer
        if answer and answer.decision != "approve":
            said = await self.step.load(answer.message or Message(role="user"))
            if answer.decision == "reply":
                return as_result(said)
            return error_result(f"Rejected by {answer.by}. {said.content}".strip())

        ctx = await context_of(self.step, call.key)
        edit = await self.step.load(call.edit) if call.edit else None
        try:
            tool = await self._vetted(ctx, edit)
            fresh = not answer and not call.started
            if fresh and isinstance(tool, Effect) and await tool.needs_approval(self.arguments):
                return self._ask("approval", tool.approval_timeout)
        except Exception as error:
            # What is wrong now says nothing about a call that had already started.
            cut_off = call.running or call.in_doubt
            return self._ask("outcome_unknown") if cut_off else error_result(describe(error))

        match tool:
            case Transfer():
                return self._transfer(tool)
            case Delegate():
                brief = tool.brief(self.arguments)
                return Delegated(call=call.key, member=tool.member.name, message=brief)
            case Question():
                return self._ask("question", tool.timeout, self.arguments["question"])
        assert isinstance(tool, Effect)
        result = await self._effect(tool, ctx)
        if result and edit:
            note = f"(A person changed the arguments to {edit.content}.)\n{result.content}"
            result = result.model_copy(update={"text": note})
        return result or self._ask("outcome_unknown")

    async def _vetted(self, ctx: Context, edit: Message | None) -> BaseTool:
        edited = edit.data if edit else None
        if not (tool := self.tools.get(self.call.name)):
            known = ", ".join(self.tools) or "none"
            raise ToolError(f"There is no tool named {self.call.name!r}. The tools are: {known}.")
        self.arguments = edited if isinstance(edited, dict) else arguments_of(self.made)
        tool.check(self.arguments)
        for hook in filter(None, (hooks.before_tool for hooks in self.hooks)):
            await call_user(hook, ctx, tool.name, tool.values(deepcopy(self.arguments)))
        return tool

    def _transfer(self, tool: Transfer) -> Message:
        """Of a reply's handoffs, the first that is accepted wins."""
        for call in self.step.task.calls.values():
            taken = call.result and not call.result.failed
            if taken and isinstance(other := self.tools.get(call.name), Transfer):
                return error_result(f"Declined: this reply already hands to {other.target}.")
        return Message(role="tool", text=f"Transferred to {tool.target}.")

    def _ask(self, kind: RequestKind, seconds: float | None = None, text: str = "") -> Asked:
        key = self.call.key
        return Asked(
            request=self.step.request_id(key),
            kind=kind,
            call=key,
            tool=self.call.name,
            message=Message(role="assistant", text=text, data=None if text else self.arguments),
            seconds=seconds,
        )

    async def _effect(self, tool: Effect, ctx: Context) -> Message | None:
        """None if nobody can tell what happened."""
        cut_off, runs_on, tries = self.call.running or self.call.in_doubt, False, 0
        while True:
            if cut_off and tool.recover:
                try:
                    found = await call_user(tool.recover, **tool.bind(self.arguments, ctx))
                except Exception as error:
                    logger.warning("%s could not recover: %s", tool.name, describe(error))
                    return None
                if found is not None:
                    return await self._screened(ctx, as_result(found))
            elif cut_off and not tool.idempotent:
                return None
            if tries > tool.retries:
                # Told of a failure, the model may call again, and with another key.
                may_repeat = runs_on if tool.recover else tool.keyed
                return None if may_repeat else error_result("The call timed out or lost contact.")
            await self.step.record(ToolStarted(call=self.call.key, tool=tool.name))
            try:
                result = await self.step.invoke(self.call, partial(self._try, tool, ctx))
            except OutcomeUnknownError as error:
                cut_off, runs_on = True, runs_on or isinstance(error, _RunsOnError)
            else:
                if not result.failed or tries == tool.retries:
                    return result
                cut_off = False
            await asyncio.sleep(retry_wait(tries))
            tries += 1

    async def _try(self, tool: Effect, ctx: Context) -> Message:
        try:
            async with asyncio.timeout(tool.timeout) as limit:
                result = await tool.run(self.arguments, ctx)
        except Exception as error:
            if limit.expired() and not tool.stoppable:
                raise _RunsOnError from None
            if limit.expired() or isinstance(error, OutcomeUnknownError):
                raise OutcomeUnknownError from None
            logger.debug("Tool %s failed.", tool.name, exc_info=True)
            result = error_result(describe(error))
        return await self._screened(ctx, result)

    async def _screened(self, ctx: Context, result: Message) -> Message:
        try:
            for hook in filter(None, (hooks.after_tool for hooks in self.hooks)):
                if (other := await call_user(hook, ctx, self.call.name, result)) is not None:
                    result = as_result(other).model_copy(update={"failed": result.failed})
        except Exception as error:
            return error_result(f"The call was made, and its result withheld: {describe(error)}")
        return result
