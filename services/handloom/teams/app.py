"""An app: the teams of one file, and the scope of their nodes' names."""

from collections.abc import Iterable, Sequence

from handloom.errors import NotFoundError, UsageError
from handloom.teams.member import Member, Node
from handloom.teams.patterns.graph import Graph
from handloom.teams.state import StateType
from handloom.teams.team import Team
from handloom_contracts.subjects import token
from handloom_contracts.topology import TeamSpec


class App:
    def __init__(self, name: str, members: Iterable[Member]) -> None:
        """`members` are those that callers can give a task to. A lone node is a team of one."""
        if not name or len(token(name)) > 100:
            raise UsageError(f"{name!r} cannot name an app. Give a shorter name with --app.")
        self.name = name
        self.teams: dict[str, TeamSpec] = {}
        self.members: dict[str, Member] = {}
        for member in members:
            if not isinstance(member, Member):
                raise UsageError(f"{member!r} is not a team, an Agent or a @node.")
            for part in member.walk():
                if self.members.setdefault(part.name, part) is not part:
                    raise UsageError(
                        f"App {name!r} has two different members named {part.name!r}. Rename one."
                    )
            team = member if isinstance(member, Team) else Graph(member.name, [member])
            if leaving := team.hands_to("team"):
                raise UsageError(
                    f"A member of {team.name!r} hands to {leaving[0]!r} in the team above, and "
                    "there is none. Serve the outer team, or leave out scope='parent'."
                )
            self.teams[team.name] = team.spec()
        self.nodes = {n: node for n, node in self.members.items() if isinstance(node, Node)}

    def state_type(self, team: str) -> StateType | None:
        member = self.members.get(team)
        return member.state_type if isinstance(member, Team) else None

    def nodes_of(self, names: Sequence[str]) -> list[str]:
        """The names, with each team's replaced by those of all its nodes, at any depth."""
        found: list[str] = []
        for name in [names] if isinstance(names, str) else names:
            member = self._member(name)
            parts = member.walk() if isinstance(member, Team) else [member]
            found += (part.name for part in parts if isinstance(part, Node))
        return found

    def select(self, services: Sequence[str]) -> list[Node]:
        """The nodes of these services, or all.

        A team's service has only the nodes that the team generates, as its members have services
        and keys of their own. A team that generates none is no service, and stands for its members.
        """
        known = self.services()
        names = {n for s in services for n in ([s] if s in known else self.nodes_of([s]))}
        return [
            node
            for name, node in self.nodes.items()
            if not services or name in names or name.partition(":")[0] in names
        ]

    def services(self) -> list[str]:
        """One name for each process, when every agent is a service of its own."""
        return list(dict.fromkeys(name.partition(":")[0] for name in self.nodes))

    def _member(self, name: str) -> Member:
        if name not in self.members:
            raise NotFoundError(
                f"App {self.name!r} has no node {name!r}. It has: {', '.join(self.nodes)}."
            )
        return self.members[name]
