"""A team whose members hand to each other."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from handloom.errors import UsageError
from handloom.teams.agent import Agent
from handloom.teams.control_tools import Transfer, transfer_name
from handloom.teams.member import Member
from handloom.teams.patterns.links import check_reachable
from handloom.teams.team import Target, Team, TeamOptions, listed
from handloom_contracts.topology import SwarmSpec


class Swarm(Team):
    """Members hand to each other until one answers. A thread's next run starts with that one.

    A member missing from `handoffs` may hand to anyone, and one with an empty list to nobody.
    """

    def __init__(
        self,
        name: str,
        members: Sequence[Member],
        *,
        entry: Target | None = None,
        handoffs: Mapping[str, Sequence[Target]] | None = None,
        max_turns: int = 30,
        **options: Unpack[TeamOptions],
    ) -> None:
        super().__init__(name, members, max_turns, options)
        self._entry = self.member(entry or members[0], "entry")
        self._handoffs = {
            source: tuple(target for target in self.members if target != source)
            for source in self.members
        }
        for source, targets in (handoffs or {}).items():
            named = tuple(self.member(target, "handoffs") for target in listed(targets))
            self._handoffs[self.member(source, "handoffs")] = named
        check_reachable(self, [self._entry], self._handoffs)
        for source, member in self.members.items():
            for name in map(transfer_name, self._handoffs[source]):
                tool = member.tools.get(name) if isinstance(member, Agent) else None
                if tool and not isinstance(tool, Transfer):
                    raise UsageError(f"{source!r} needs {name!r} to hand off. Rename that tool.")

    def pattern(self) -> SwarmSpec:
        return SwarmSpec(kind="swarm", entry=self._entry)

    def handoffs(self) -> dict[str, tuple[str, ...]]:
        return self._handoffs
