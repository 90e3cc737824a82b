"""An app: the teams of one file, and the scope of their nodes' names."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager

from handloom.errors import NotFoundError, UsageError
from handloom.teams.control_tools import Transfer
from handloom.teams.function import Function
from handloom.teams.member import Member, Node, ToolUser
from handloom.teams.patterns.graph import Graph
from handloom.teams.remote import Remote
from handloom.teams.schedule import Schedule, distinct_schedules
from handloom.teams.state import StateType
from handloom.teams.team import Team
from handloom.tools.function import Tool
from handloom.tools.resources import Resource, Resources
from handloom_contracts.subjects import token
from handloom_contracts.topology import TeamSpec, rebuilt


class App:
    def __init__(
        self, name: str, members: Iterable[Member], schedules: Iterable[Schedule] = ()
    ) -> None:
        """`members` are those that callers can give a task to. A lone node is a team of one."""
        if not name or len(token(name)) > 100:
            raise UsageError(f"{name!r} cannot name an app. Give a shorter name with --app.")
        self.name = name
        self.teams: dict[str, TeamSpec] = {}
        self.members: dict[str, Member] = {}
        self.remotes: dict[str, Remote] = {}
        self.resources = Resources()
        self.schedules = distinct_schedules(name, schedules)
        for member in [*members, *(schedule.team for schedule in self.schedules)]:
            if not isinstance(member, Member):
                raise UsageError(f"{member!r} is not a team, an Agent or a @node.")
            if isinstance(member, Remote):
                raise UsageError(f"Another app serves {member!r}. Serve a team that holds it.")
            for part in member.walk():
                if isinstance(part, Remote):
                    self.remotes.setdefault(part.name, part)
                elif self.members.setdefault(part.name, part) is not part:
                    raise UsageError(
                        f"App {name!r} has two different members named {part.name!r}. Rename one."
                    )
            self.teams[member.name] = _served(member)
        self.nodes = {n: node for n, node in self.members.items() if isinstance(node, Node)}

    def opened(self, nodes: Iterable[Node]) -> AbstractAsyncContextManager[None]:
        """Opens the resources that these nodes name, and no others."""
        return self.resources.opened(resources_named(nodes))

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


def resources_named(nodes: Iterable[Node]) -> list[Resource]:
    named: list[Resource] = []
    for node in nodes:
        for user in node.tools.values() if isinstance(node, ToolUser) else [node]:
            named += user.resources.values() if isinstance(user, Tool | Function) else ()
    return list(dict.fromkeys(named))


def _served(member: Member) -> TeamSpec:
    """Only a handoff to a `Remote` may leave it, as another app's team may hold it."""
    tools = (t for part in member.walk() if isinstance(part, ToolUser) for t in part.tools.values())
    abroad = {t.target for t in tools if isinstance(t, Transfer) and isinstance(t.member, Remote)}
    upwards = member.hands_to("team" if isinstance(member, Team) else "parent")
    if leaving := [target for target in upwards if target not in abroad]:
        raise UsageError(
            f"A member of {member.name!r} hands to {leaving[0]!r} in the team above, and there is "
            f"none. Serve the outer team, leave out scope='parent', or if that team is another "
            f"project's, hand to Remote({leaving[0]!r})."
        )
    if isinstance(member, Team):
        return member.spec()
    if (targets := member.hands_to("team")) and abroad.issuperset(targets):
        # A graph would refuse handoffs to members that it lacks, so it is made for a placeholder.
        return rebuilt(Graph(member.name, [Remote(member.name)]).spec(), members=(member.spec(),))
    return Graph(member.name, [member]).spec()
