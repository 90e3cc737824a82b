"""The nodes that a team makes to run its user's functions, so that each verdict is an event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

from handloom.core.patterns.rules import MAX_FAN_OUT, too_wide
from handloom.core.shared_state import value_of
from handloom.core.step import Step
from handloom.errors import StepError
from handloom.teams.function import NodeFunction
from handloom.teams.member import CodeNode, Member, name_of
from handloom.teams.state import StateType
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom.user_code.values import jsonable
from handloom_contracts.facts import Checked, Choice, Merged, Outcome, Routed
from handloom_contracts.messages import Message

END: Final = "__end__"
"""As a target: this branch goes no further."""


@dataclass(frozen=True)
class Send:
    """A parallel task for `node`, which sees `input` and not the conversation."""

    node: Member | str
    input: object


class Router(CodeNode):
    """Runs a graph's routing function."""

    def __init__(self, name: str, function: NodeFunction, paths: Mapping[Any, str]) -> None:
        super().__init__(name)
        self._function, self._paths = function, paths
        self._targets = {END: END, **{target: target for target in paths.values()}, **paths}

    async def run(self, ctx: Context, step: Step) -> Outcome:
        answer = await call(self._function, ctx)
        routes = answer if isinstance(answer, list | tuple) else [answer]
        if len(routes) > MAX_FAN_OUT:
            raise StepError("fan_out_limit", too_wide(self.name, len(routes)))
        choices: list[Choice] = []
        inputs: list[Any] = []
        for route in routes:
            is_send = isinstance(route, Send)
            if (target := self._target(step, route.node if is_send else route)) != END:
                choices.append(Choice(target=target, item=len(inputs) if is_send else None))
                inputs += [jsonable(route.input)] if is_send else []
        message = Message(role="user", data=inputs) if inputs else None
        return Routed(choices=tuple(choices), message=message)

    def _target(self, step: Step, route: Any) -> str:
        key = name_of(route)
        target = next((target for known, target in self._targets.items() if known == key), None)
        # The run's own topology decides, as a deploy may have added members since it began.
        if target and target in (END, *step.own_team.spec.names):
            return target
        known = ", ".join(map(repr, self._paths))
        detail = f"{self.name!r} returned {key!r:.200}, which is none of its targets: {known}."
        raise StepError("unmapped_route", detail)


class Judge(CodeNode):
    """Runs a custom stop condition."""

    def __init__(self, name: str, function: NodeFunction) -> None:
        super().__init__(name)
        self._function = function

    async def run(self, ctx: Context, step: Step) -> Outcome:
        return Checked(met=bool(await call(self._function, ctx)))


class Reducer(CodeNode):
    """Runs the state's reducers over the writes of the last wave, and checks the result."""

    def __init__(self, name: str, state: StateType) -> None:
        super().__init__(name)
        self._state = state

    async def run(self, ctx: Context, step: Step) -> Outcome:
        before = {name: value_of(name, each) for name, each in ctx.updates.items()}
        return Merged(update=await call(self._state.merge, before, ctx.unmerged))
