"""Puts each remote member's published shape in its place, so that a run has one topology."""

from collections.abc import Mapping
from typing import Any

from handloom.errors import UsageError
from handloom_contracts.topology import NodeSpec, S, Spec, TeamSpec, rebuilt, walk

MAX_DEPTH = 16
"""A team is one level, and so is an agent that calls members as tools."""


def remote_names(spec: Spec) -> list[str]:
    return list(dict.fromkeys(each.name for each in walk(spec) if _is_remote(each)))


def as_member(team: TeamSpec, app: str) -> Spec:
    """A served team as others hold it. A lone node leaves the graph in which it is served."""
    first, *others = team.children.values()
    is_lone = not others and isinstance(first, NodeSpec) and first.name == team.name
    member: Any = first if is_lone else team
    return rebuilt(member, app=app)  # type: ignore[no-any-return]


def spliced(team: TeamSpec, served: Mapping[str, Spec]) -> TeamSpec:
    """`served` has a member for every remote name in `team`, and for those in these members."""
    return _splice(team, served, (team.name,), 1)


def _splice(spec: S, served: Mapping[str, Spec], callers: tuple[str, ...], level: int) -> S:
    if not spec.children:
        return spec
    if level > MAX_DEPTH:
        raise UsageError(
            f"{callers[0]!r} nests more than {MAX_DEPTH} deep, through {_chain(callers)}. "
            "Flatten one of them."
        )

    def filled(child: Any) -> Any:
        if not _is_remote(child):
            return _splice(child, served, callers, level + 1)
        if child.name in callers:
            cycle = _chain((*callers[callers.index(child.name) :], child.name))
            raise UsageError(
                f"These teams contain each other: {cycle}. Take one out. To hand back to a "
                "caller, use handoff(Remote(NAME), scope='parent'), which adds no member."
            )
        member: Any = served[child.name]
        member = rebuilt(member, description=child.description or member.description)
        return _splice(member, served, (*callers, child.name), level + 1)

    changes = {"members": tuple(map(filled, spec.members))}
    if isinstance(spec, TeamSpec):
        changes["helpers"] = tuple(map(filled, spec.helpers))
    return rebuilt(spec, **changes)


def _is_remote(spec: Spec) -> bool:
    return isinstance(spec, NodeSpec) and spec.remote


def _chain(names: tuple[str, ...]) -> str:
    return " -> ".join(map(repr, names))
