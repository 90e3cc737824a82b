"""A group chat."""

from collections.abc import Sequence
from typing import Unpack

from handloom.errors import UsageError
from handloom.models import Model, as_model
from handloom.teams.choosers import Chooser
from handloom.teams.function import NodeFunction, takes_context
from handloom.teams.helpers import Picker
from handloom.teams.member import Member, Node
from handloom.teams.team import Team, TeamOptions
from handloom_contracts.topology import SelectorSpec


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
            choosers.append(Picker(self.own("select"), select, self.members))
        if model:
            model = as_model(model, base_url, api_key_env)
            chooser = self.own("chooser")
            choosers.append(Chooser(chooser, model, instructions=instructions, fallbacks=fallbacks))
        if not choosers:
            raise UsageError(f"Selector {name!r} cannot pick a speaker. Give it model= or select=.")
        self.helpers += choosers
        names = tuple(chooser.name for chooser in choosers)
        self._pattern = SelectorSpec(kind="selector", choosers=names, allow_repeat=allow_repeat)

    def pattern(self) -> SelectorSpec:
        return self._pattern
