"""What a team's members have said, turn by turn."""

from collections.abc import Sequence
from typing import NamedTuple

from handloom.series import Series
from handloom_contracts.facts import (
    Assignment,
    Compacted,
    Failed,
    HandedOff,
    Handoff,
    Outcome,
    Routed,
    TeamEnded,
)
from handloom_contracts.messages import Message


class Turn(NamedTuple):
    """A task that has ended, or, with no order, a user's message."""

    message: Message | None
    order: Assignment | None = None
    outcome: Outcome | None = None
    number: int = 0
    brief: Message | None = None
    steps: Sequence[Message] = ()
    """An agent's tool calls and their results."""
    summary: Compacted | None = None
    key: str = ""
    """Of its task."""
    app: str = ""

    @property
    def member(self) -> str | None:
        return self.order.member if self.order else None

    @property
    def path(self) -> str:
        return self.order.task if self.order else ""

    @property
    def failure(self) -> Failed | TeamEnded | None:
        """Its outcome, unless it completed."""
        if isinstance(self.outcome, TeamEnded):
            return None if self.outcome.status == "completed" else self.outcome
        return self.outcome if isinstance(self.outcome, Failed) else None

    @property
    def incomplete(self) -> bool:
        if isinstance(self.outcome, Failed):
            return self.outcome.incomplete
        return isinstance(self.outcome, TeamEnded) and self.outcome.status == "incomplete"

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
        if not self.steps:
            return [self.message] if self.message else []
        said = [
            step
            for step in self.steps
            if step.agent is None or (self.handoff and step.calls and (step.text or step.blob))
        ]
        return [*said, self.message] if self.message else said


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
