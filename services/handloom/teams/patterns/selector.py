"""A group chat."""

from collections.abc import Sequence
from typing import Unpack

from handloom.core.patterns.selector import FINISHED, candidates
from handloom.core.step import Step
from handloom.errors import UsageError
from handloom.models import Model, as_model
from handloom.teams.choosers import Chooser, roster
from handloom.teams.function import NodeFunction, takes_context
from handloom.teams.helpers import END, Router
from handloom.teams.member import Member, Node
from handloom.teams.team import Team, TeamOptions
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom_contracts.facts import Choice, Outcome, Routed
from handloom_contracts.topology import SelectorSpec


class _Picker(Router):
    """Runs `select`, which names one speaker, ends the chat, or defers with None."""

    async def run(self, ctx: Context, step: Step) -> Outcome:
        if (answer := await call(self._function, ctx)) is None:
            return Routed()
        if (target := self._target(step, answer)) == END:
            return Routed(reason=FINISHED)
        return Routed(choices=(Choice(target=target),))


class _Chooser(Chooser):
    def options(self, step: Step) -> list[str]:
        return candidates(step.own_team)

    def role(self, step: Step) -> str:
        members = roster(step, self.options(step))
        return (
            f"You pick who speaks next in a conversation, from:\n{members}\n"
            "Do not speak yourself. Answer with JSON alone: "
            '{"next": "<name>", "reason": "<why>"}'
        )


class Selector(Team):
    """Group chat. `select` names each speaker or `END`. Where it returns None, the model picks."""

    def __init__(
        self,
        name: str,
        members: Sequence[Member],
        *,
        model: str | Model | None = None,
        select: NodeFunction | None = None,
        instructions: str = "",
        allow_repeat: bool = False,
        max_turns: int = 20,
        base_url: str | None = None,
        api_key_env: str | None = None,
        fallbacks: Sequence[str | Model] = (),
        **options: Unpack[TeamOptions],
    ) -> None:
        super().__init__(name, members, max_turns, options)
        choosers: list[Node] = []
        if select:
            select = takes_context(select, "`select`")
            choosers.append(
                _Picker(self.own("select"), select, {name: name for name in self.members})
            )
        if model:
            model = as_model(model, base_url, api_key_env)
            chooser = self.own("chooser")
            choosers.append(
                _Chooser(chooser, model, instructions=instructions, fallbacks=fallbacks)
            )
        if not choosers:
            raise UsageError(f"Selector {name!r} cannot pick a speaker. Give it model= or select=.")
        self.helpers += choosers
        names = tuple(chooser.name for chooser in choosers)
        self._pattern = SelectorSpec(kind="selector", choosers=names, allow_repeat=allow_repeat)

    def pattern(self) -> SelectorSpec:
        return self._pattern
