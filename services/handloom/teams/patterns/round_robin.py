"""A team whose members take turns."""

from collections.abc import Sequence
from typing import Unpack

from handloom.teams.member import Member
from handloom.teams.team import Team, TeamOptions
from handloom_contracts.topology import RoundRobinSpec


class RoundRobin(Team):
    """Members speak in a fixed order. A thread's next run goes on with the next speaker."""

    def __init__(
        self,
        name: str,
        members: Sequence[Member],
        *,
        max_turns: int = 20,
        **options: Unpack[TeamOptions],
    ) -> None:
        super().__init__(name, members, max_turns, options)

    def pattern(self) -> RoundRobinSpec:
        return RoundRobinSpec(kind="round_robin")
