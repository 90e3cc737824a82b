"""How a caller replaces a team's budget and turn limits, for a run or for its retry."""

from collections.abc import Mapping
from typing import Any, TypeVar

from handloom.errors import UsageError
from handloom_contracts.topology import Budget, NodeSpec, TeamSpec, rebuilt, walk

S = TypeVar("S", TeamSpec, NodeSpec)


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
    changes: dict[str, Any] = {"members": _each(spec.members, limits)}
    turns = limits.get(spec.name) if spec.max_turns else None
    if isinstance(spec, TeamSpec):
        changes["helpers"] = _each(spec.helpers, limits)
        turns = turns and turns * spec.pattern.turns_per_round
    return rebuilt(spec, **changes, max_turns=turns or spec.max_turns)


def _each(specs: tuple[Any, ...], limits: Mapping[str, int]) -> list[Any]:
    return [with_limits(spec, limits) for spec in specs]
