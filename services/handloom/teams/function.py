"""A plain function as a node."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Concatenate, overload

from handloom.core.step import Step
from handloom.errors import StepError, UsageError
from handloom.teams.member import CodeNode, Member, name_of
from handloom.teams.state import StateType
from handloom.tools.resources import Resource, resources_of, values_for
from handloom.user_code.callables import docstring_of, function_name
from handloom.user_code.calling import call, describe
from handloom.user_code.context import Context
from handloom.user_code.options import checked_count, checked_seconds
from handloom.user_code.values import as_message
from handloom_contracts.facts import HandedOff, Handoff, Outcome, Replied, Update

logger = logging.getLogger(__name__)

NodeFunction = Callable[[Context], Any]
_WithResources = Callable[Concatenate[Context, ...], Any]


@dataclass(frozen=True)
class Reply:
    """What a function node returns when it does more than answer."""

    output: object = None
    _: KW_ONLY
    update: Mapping[str, object] | None = None
    """Writes to the team's state."""
    stop: bool = False
    """Meets the team's `StopMessage` condition."""
    to: Member | str | None = None
    """In a swarm, the member to hand to."""


class Function(CodeNode):
    """Runs at least once. Give `ctx.idempotency_key` to whatever must happen only once."""

    def __init__(
        self,
        function: _WithResources,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
        retries: int = 0,
    ) -> None:
        if not callable(function):
            raise UsageError(
                f"A node is a function, not a {type(function).__name__}. Name it with "
                "@node(name=...)."
            )
        name = name or function_name(function)
        super().__init__(name, description or docstring_of(function))
        self.resources = _resources_of(function, f"Node {name!r}")
        self.function = function
        self._retries = checked_count(name, "retries", retries, 0)
        self._seconds = checked_seconds(name, "timeout", timeout)

    def __call__(self, ctx: Context, **resources: object) -> Any:
        return self.function(ctx, **resources)

    async def run(self, ctx: Context, step: Step) -> Outcome:
        reply = await self._result(ctx)
        if not isinstance(reply, Reply):
            is_update = ctx.state_type and isinstance(reply, dict)
            reply = Reply(update=reply) if is_update else Reply(reply)
        message = None
        if reply.output is not None:
            message = as_message(
                "assistant", reply.output, agent=ctx.agent, namespace=ctx.namespace
            )
        update = state_update(ctx, reply.update) if reply.update else None
        if reply.to:
            return HandedOff(
                message=message, update=update, handoff=Handoff(target=name_of(reply.to))
            )
        return Replied(message=message, update=update, stop=reply.stop)

    async def _result(self, ctx: Context) -> Any:
        for tries in range(self._retries):
            try:
                return await self._try(ctx)
            except Exception as error:
                logger.warning("%s failed, and is tried again: %s", self.name, describe(error))
                await asyncio.sleep(retry_wait(tries))
        return await self._try(ctx)

    async def _try(self, ctx: Context) -> Any:
        resources = values_for(self.resources, ctx.resources) if self.resources else {}
        if self._seconds is None:
            return await call(self.function, ctx, **resources)
        try:
            async with asyncio.timeout(self._seconds) as limit:
                return await call(self.function, ctx, **resources)
        except TimeoutError:
            if not limit.expired():
                raise
            raise timed_out(self.name, self._seconds) from None


def timed_out(name: str, seconds: float) -> StepError:
    return StepError("timeout", f"{name!r} took over {seconds:g} s. Retry, or raise its timeout.")


def retry_wait(tries: int) -> float:
    return min(0.1 * 2.0**tries, 5.0)


def state_update(ctx: Context, writes: Mapping[str, object]) -> Update:
    if not isinstance(ctx.state_type, StateType):
        detail = f"{ctx.agent!r} wrote to the state, but its team has none. Give the team `state=`."
        raise StepError("invalid_state", detail)
    return ctx.state_type.update(writes, ctx.updates)


def takes_context(function: NodeFunction, what: str) -> NodeFunction:
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be a function of one argument, the Context.") from None
    return function


def _resources_of(function: _WithResources, what: str) -> dict[str, Resource]:
    """Also checks that the function takes the Context, and nothing else that lacks a value."""
    try:
        resources = resources_of(function, what, skip=1)
    except (TypeError, ValueError):
        resources = {}
    takes_context(partial(function, **resources), what)
    return resources


@overload
def node(function: _WithResources, /) -> Function: ...
@overload
def node(
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
    retries: int = 0,
) -> Callable[[_WithResources], Function]: ...
def node(function: _WithResources | None = None, /, **options: Any) -> Any:
    """Makes a function of the `Context` a member. Its docstring is what choosers read.

    It returns text, a structured value, a `Reply`, or nothing. In a team with `state=`, a dict is
    an update of the state. Further parameters name resources, as `pool: Annotated[Pool, db]` does.
    """
    if function is None:
        return lambda function: Function(function, **options)
    return Function(function, **options)
