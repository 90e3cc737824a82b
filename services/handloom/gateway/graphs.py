"""A team as nested boxes with arrows, ready to be drawn."""

from handloom.core.patterns.rules import arrows
from handloom_contracts.topology import NodeSpec, Spec
from handloom_contracts.values import Value


class Link(Value):
    source: str
    target: str
    label: str


class Box(Value):
    name: str
    description: str
    pattern: str | None
    """For a team, its kind."""
    model: str | None
    members: list["Box"]
    """A team's members and choosers, or what an agent calls as tools."""
    links: list[Link]


def box(spec: Spec) -> Box:
    if isinstance(spec, NodeSpec):
        links, names, pattern, model = [], list(spec.children), None, spec.model
    else:
        links = [Link(**arrow._asdict()) for arrow in arrows(spec)]
        names = [*(link.source for link in links[:1]), *spec.names]
        names += [name for link in links for name in (link.source, link.target)]
        pattern, model = spec.pattern.kind, None
    return Box(
        name=spec.name,
        description=spec.description,
        pattern=pattern,
        model=model,
        members=[box(spec.children[name]) for name in dict.fromkeys(names)],
        links=links,
    )
