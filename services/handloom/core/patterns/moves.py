"""What a pattern can ask for."""

from collections.abc import Sequence
from typing import NamedTuple

from handloom.core.conversation import Turn
from handloom_contracts.facts import Handoff, Order, Routed, Status, Update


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
