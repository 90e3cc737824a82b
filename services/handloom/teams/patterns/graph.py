"""A team of edges, routes and handoffs."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from handloom.errors import UsageError
from handloom.teams.function import NodeFunction, takes_context
from handloom.teams.helpers import END, Router
from handloom.teams.member import Member
from handloom.teams.patterns.links import check_reachable, waits_for
from handloom.teams.team import Target, Team, TeamOptions, listed
from handloom_contracts.topology import GraphSpec, Route


class Graph(Team):
    """Edges, routing functions and handoffs say who is next. A node with none of them ends.

    Several edges out of a node run in parallel, and a node with several edges in runs once. With
    `collect_failures`, a parallel task that fails reaches the join instead of failing the team.
    """

    def __init__(
        self,
        name: str,
        nodes: Sequence[Member],
        *,
        entry: Target | Sequence[Target] | None = None,
        collect_failures: bool = False,
        max_turns: int = 100,
        **options: Unpack[TeamOptions],
    ) -> None:
        super().__init__(name, nodes, max_turns, options)
        self._entry = tuple(self.member(each, "entry") for each in listed(entry or nodes[0]))
        self._collect_failures = collect_failures
        self._edges: dict[str, tuple[str, ...]] = {}
        self._routes: dict[str, Route] = {}
        self.handoffs()

    def edge(self, source: Target | Sequence[Target], target: Target | Sequence[Target]) -> Self:
        """After `source`, `target` runs. Either may be a list."""
        targets = [self.member(each, "an edge") for each in listed(target) if each != END]
        for name in (self.member(each, "an edge") for each in listed(source)):
            self._edges[name] = tuple(dict.fromkeys([*self._edges.get(name, ()), *targets]))
        return self

    def route(
        self,
        source: Target,
        function: NodeFunction,
        targets: Sequence[Target] | Mapping[Any, Target],
    ) -> Self:
        """After `source`, `function` returns a target, a key of `targets`, `END` or `Send`s."""
        name = self.member(source, "a route")
        if name in self._routes:
            raise UsageError(f"In {self.name!r}, {name!r} has two routes. Return a list from one.")

        def named(target: Target) -> str:
            return END if target == END else self.member(target, "a route")

        if isinstance(targets, Mapping):
            paths = {key: named(target) for key, target in targets.items()}
        else:
            paths = {named(target): named(target) for target in listed(targets)}
        router = Router(self.own(f"after-{name}"), takes_context(function, "A route"), paths)
        self.helpers.append(router)
        members = tuple(dict.fromkeys(target for target in paths.values() if target != END))
        self._routes[name] = Route(router=router.name, targets=members)
        return self

    def _take_in(self, member: Member) -> None:
        self.members[member.name] = member

    def handoffs(self) -> dict[str, tuple[str, ...]]:
        return {
            name: tuple(self.member(target, f"a handoff of {name!r}") for target in targets)
            for name, member in self.members.items()
            if (targets := member.hands_to("team"))
        }

    def pattern(self) -> GraphSpec:
        routed = {name: route.targets for name, route in self._routes.items()}
        kinds = (self._edges, routed, self.handoffs())
        links = {name: {t for kind in kinds for t in kind.get(name, ())} for name in self.members}
        check_reachable(self, self._entry, links)
        return GraphSpec(
            kind="graph",
            entry=self._entry,
            edges=self._edges,
            routes=self._routes,
            waits_for=waits_for(self._entry, links, self._edges),
            collect_failures=self._collect_failures,
        )
