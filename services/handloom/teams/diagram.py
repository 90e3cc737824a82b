"""A team as boxes and arrows, and those as Mermaid."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from handloom_contracts.topology import (
    GraphSpec,
    NodeSpec,
    PlanExecuteSpec,
    SelectorSpec,
    Spec,
    SupervisorSpec,
    TeamSpec,
)


class Arrow(NamedTuple):
    source: str
    target: str
    label: str = ""
    """Empty for an arrow that is always taken."""


def arrows(team: TeamSpec) -> list[Arrow]:
    """Between the team's own members and helpers."""
    names, found = team.names, []
    match pattern := team.pattern:
        case GraphSpec():
            found = [Arrow(a, b) for a, targets in pattern.edges.items() for b in targets]
            found += [Arrow(a, b, "route") for a, r in pattern.routes.items() for b in r.targets]
        case SupervisorSpec():
            found = _hub(pattern.chooser, names, "route")
            if pattern.synthesiser:
                found.append(Arrow(pattern.chooser, pattern.synthesiser, "finish"))
        case SelectorSpec():
            found = [a for chooser in pattern.choosers for a in _hub(chooser, names, "select")]
        case PlanExecuteSpec():
            found = [Arrow(pattern.planner, name, "task") for name in names]
        case _ if pattern.kind != "swarm":
            found = [Arrow(a, b) for a, b in zip(names, (*names[1:], names[0]), strict=True)]
    return found + [Arrow(a, b, "handoff") for a, all_ in team.handoffs.items() for b in all_]


def _hub(hub: str, names: tuple[str, ...], label: str) -> list[Arrow]:
    return [arrow for name in names for arrow in (Arrow(hub, name, label), Arrow(name, hub))]


def mermaid(team: TeamSpec) -> str:
    # Ids are numbers because a name may occur twice, or be a word of Mermaid's such as `end`.
    ids = (f"n{number}" for number in count())
    return "\n".join(["flowchart TD", *_lines(team, next(ids), ids, "  ")])


def _lines(spec: Spec, id: str, ids: Iterator[str], indent: str) -> Iterator[str]:
    if isinstance(spec, NodeSpec):
        model = "".join(
            c if c.isalnum() or c in "-._/:" else f"#{ord(c)};" for c in spec.model or ""
        )
        yield f'{indent}{id}["{spec.name}{"<br/>" + model if model else ""}"]'
        for member, member_id in zip(spec.members, ids, strict=False):
            yield from _lines(member, member_id, ids, indent)
            yield f"{indent}{id} -. tool .-> {member_id}"
        return
    links = arrows(spec)
    drawn = dict.fromkeys([*(arrow.source for arrow in links), *spec.names])
    drawn |= dict.fromkeys(arrow.target for arrow in links)
    id_of = dict(zip(drawn, ids, strict=False))
    yield f'{indent}subgraph {id}["{spec.name} ({spec.pattern.kind.replace("_", " ")})"]'
    for name, child_id in id_of.items():
        yield from _lines(spec.children[name], child_id, ids, f"{indent}  ")
    for source, target, label in links:
        yield f"{indent}  {id_of[source]} {f'-. {label} .->' if label else '-->'} {id_of[target]}"
    yield f"{indent}end"
