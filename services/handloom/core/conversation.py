"""What a team's members have said, turn by turn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from handloom.series import Series
from handloom_contracts.facts import (
    Compacted,
    Failed,
    HandedOff,
    Handoff,
    Order,
    Outcome,
    Routed,
    TeamEnded,
)
from handloom_contracts.messages import Message

if TYPE_CHECKING:
    from handloom.core.tasks import Task


class Turn(NamedTuple):
    """A task that has ended, or, with no order, a user's message."""

    message: Message | None
    order: Order | None = None
    outcome: Outcome | None = None
    number: int = 0
    brief: Message | None = None
    steps: Sequence[Message] = ()
    """An agent's tool calls and their results."""
    summary: Compacted | None = None
    unfinished: "Task | None" = None
    """If it failed, the task as it stood, for a retry."""

    @property
    def member(self) -> str | None:
        return self.order.member if self.order else None

    @property
    def failure(self) -> Failed | TeamEnded | None:
        return failure_in(self.outcome)

    @property
    def handoff(self) -> Handoff | None:
        return self.outcome.handoff if isinstance(self.outcome, HandedOff | TeamEnded) else None

    @property
    def passed_on(self) -> Message | None:
        """The brief that it left for whoever comes next."""
        if isinstance(self.outcome, Routed):
            return self.message
        return self.handoff.payload if self.handoff else None

    def said(self) -> list[Message]:
        """What other members hear. An agent that hands off spoke while it called its tools."""
        said = [
            step
            for step in self.steps
            if step.agent is None or (self.handoff and step.calls and (step.text or step.blob))
        ]
        return [*said, self.message] if self.message else said


def failure_in(outcome: Outcome | None) -> Failed | TeamEnded | None:
    if isinstance(outcome, TeamEnded):
        return None if outcome.status == "completed" else outcome
    return outcome if isinstance(outcome, Failed) else None


class Conversation(NamedTuple):
    turns: Series[Turn] = Series()
    messages: Series[Message] = Series()
    has_blobs: bool = False

    def plus(self, turns: Sequence[Turn]) -> "Conversation":
        said = [message for turn in turns for message in turn.said()]
        return Conversation(
            self.turns.plus(turns),
            self.messages.plus(said),
            self.has_blobs or any(message.blob for message in said),
        )
