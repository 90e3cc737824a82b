"""What a pattern is made of, and the moves that it can ask for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from handloom.core.conversation import Turn
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Handoff, Order, Routed, Status, Update
from handloom_contracts.topology import TeamSpec


class Give(NamedTuple):
    """Give out a wave of orders."""

    orders: Sequence[Order]
    held: Sequence[Order] = ()


class End(NamedTuple):
    reason: str
    detail: str = ""
    status: Status = "completed"
    handoff: Handoff | None = None


Move = Give | End | Update


class Arrow(NamedTuple):
    """In a drawing of a team, a way from one of its members or helpers to another."""

    source: str
    target: str
    label: str = ""
    """Empty for an arrow that is always taken."""


class Rule(NamedTuple):
    """All that is particular to one pattern. Each function is given that pattern's spec first."""

    move: Callable[[Any, TeamTask], Move]
    """What the team does next. It is asked between two waves."""
    arrows: Callable[[Any, TeamSpec], list[Arrow]]
    leading_to: Callable[[Any, TeamTask, str], Sequence[Turn]] = lambda _, team, name: (
        team.progress.replies
    )
    """The turns that the member or helper of this name follows on from."""
    follows_handoffs: bool = False
    """Whether `move` gives the next turn to the member that a handoff names."""
    is_verdict: Callable[[Any, TeamSpec, Turn], bool] = lambda *_: False
    """Whether a reply judges another, and so is not the team's answer."""


def ring(_: object, team: TeamSpec) -> list[Arrow]:
    return [Arrow(*pair) for pair in zip(team.names, (*team.names[1:], team.names[0]), strict=True)]


def hub(centre: str, team: TeamSpec, label: str) -> list[Arrow]:
    return [a for name in team.names for a in (Arrow(centre, name, label), Arrow(name, centre))]


def at_limit(team: TeamTask, reason: str) -> End:
    """The ending of a team that has used its turns."""
    spec = team.spec
    planned = spec.pattern.ends_at_limit and not spec.stop
    if spec.on_limit == "finish" or (planned and not spec.on_limit):
        return End(reason)
    return End(reason, out_of_turns(team), "incomplete")


def out_of_turns(team: TeamTask) -> str:
    name, limit = team.spec.name, team.spec.max_turns // team.spec.pattern.turns_per_round
    return f"Team {name!r} reached its limit of {limit}. Retry with a higher limit for {name!r}."


def give(member: str) -> Give:
    return Give([Order(member=member)])


def fail(reason: str, detail: str) -> End:
    return End(reason, detail, "failed")


def routing(verdicts: Sequence[Turn], helper: str) -> tuple[Turn, Routed] | None:
    """What a chooser or router has said since the members last spoke."""
    for turn in verdicts:
        if turn.member == helper and isinstance(turn.outcome, Routed):
            return turn, turn.outcome
    return None


def handed(turn: Turn) -> Order | None:
    """The order that a member's handoff makes."""
    if not (handoff := turn.handoff):
        return None
    if not handoff.payload:
        return Order(member=handoff.target)
    return Order(member=handoff.target, source=turn.number, private=handoff.hide_history)
