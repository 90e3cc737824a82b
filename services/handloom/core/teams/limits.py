"""How a caller replaces a team's budget and turn limits, for a run or for its retry."""

from collections.abc import Mapping
from typing import TypeVar, cast

from handloom.errors import UsageError
from handloom_contracts.topology import Budget, NodeSpec, TeamSpec, walk

S = TypeVar("S", bound=TeamSpec | NodeSpec)


def overridden(budget: Budget | None, override: Budget) -> Budget:
    return (budget or Budget()).model_copy(update=override.model_dump(exclude_none=True))


def limited(team: TeamSpec, limits: Mapping[str, int]) -> TeamSpec:
    """The team with these turn limits, which are by the name of a team or an agent."""
    known = {spec.name for spec in walk(team) if spec.max_turns}
    if unknown := limits.keys() - known:
        names = ", ".join(sorted(known))
        raise UsageError(f"{min(unknown)!r} has no turn limit. These do: {names}.")
    return with_limits(team, limits)


def with_limits(spec: S, limits: Mapping[str, int]) -> S:
    # Built anew, because a copy would keep the old one's cached children.
    fields = {name: getattr(spec, name) for name in type(spec).model_fields}
    for name in fields.keys() & {"members", "helpers"}:
        fields[name] = tuple(with_limits(child, limits) for child in fields[name])
    if spec.name in limits and spec.max_turns:
        turns = spec.pattern.turns_per_round if isinstance(spec, TeamSpec) else 1
        fields["max_turns"] = limits[spec.name] * turns
    return cast("S", spec.model_validate(fields))
