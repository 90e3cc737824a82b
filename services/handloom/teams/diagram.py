"""A team as a Mermaid diagram."""

from collections.abc import Iterator
from itertools import count

from handloom.core.patterns.rules import arrows
from handloom_contracts.topology import NodeSpec, Spec, TeamSpec


def mermaid(team: TeamSpec) -> str:
    # Ids are numbers because a name may occur twice, or be a word of Mermaid's such as `end`.
    ids = (f"n{number}" for number in count())
    return "\n".join(["flowchart TD", *_lines(team, next(ids), ids, "  ")])


def _lines(spec: Spec, id: str, ids: Iterator[str], indent: str) -> Iterator[str]:
    if isinstance(spec, NodeSpec):
        model = "".join(
            c if c.isalnum() or c in "-._/:" else f"#{ord(c)};" for c in spec.model or ""
        )
        note = "remote" if spec.remote else model
        yield f'{indent}{id}["{spec.name}{"<br/>" + note if note else ""}"]'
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
