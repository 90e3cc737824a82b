"""What can be worked out from who leads to whom: what is reachable, and what a join waits for."""

from collections.abc import Collection, Iterable, Mapping

from handloom.errors import UsageError
from handloom.teams.team import Team

Links = Mapping[str, Collection[str]]


def reachable(starts: Iterable[str], links: Links, barred: Collection[str] = ()) -> set[str]:
    found, frontier = set(), list(starts)
    while frontier:
        if (name := frontier.pop()) not in found and name not in barred:
            found.add(name)
            frontier += links.get(name, ())
    return found


def check_reachable(team: Team, entry: Collection[str], links: Links) -> None:
    found = reachable(entry, links)
    if lost := [name for name in team.members if name not in found]:
        raise UsageError(
            f"In {team.name!r}, {', '.join(map(repr, lost))} is unreachable from the entry. "
            "Add an edge, a route or a handoff to it, or remove it."
        )


def waits_for(entry: Collection[str], links: Links, edges: Links) -> dict[str, tuple[str, ...]]:
    """For each join, the nodes on its incoming branches.

    A branch starts after the nodes that every path to the join passes, and a node that can only
    be reached through the join is on a back edge. Neither kind is waited for. Of two nodes that
    may each lead to the other, one waits only if `edges`, which are always taken, lead to it.
    """
    names = reachable(entry, links)
    behind = {name: names - reachable(entry, links, [name]) for name in names}
    sources = {name: [s for s in names if name in links.get(s, ())] for name in names}
    branches: dict[str, set[str]] = {}
    for join in sorted(names):
        if len(sources[join]) + (join in entry) > 1:
            barred = behind[join] | {name for name in names if join in behind[name]}
            branches[join] = reachable(sources[join], sources, barred)
    certain = {name: reachable([name], edges) for name in names}
    waits = {
        join: sorted(n for n in nodes if join not in branches.get(n, ()) or join in certain[n])
        for join, nodes in branches.items()
    }
    return {join: tuple(nodes) for join, nodes in waits.items() if nodes}
