"""A person as a member of a team."""

from typing import Literal

from handloom.core.step import NodeTraits, Step
from handloom.errors import StepError
from handloom.teams.member import Node
from handloom.user_code.options import checked_choice, checked_seconds
from handloom.user_code.values import as_message
from handloom_contracts.facts import AUDIENCES, STAFF, Answered, Outcome, Replied
from handloom_contracts.messages import Message


class Human(Node):
    """Its turn is a question that waits for `client.resolve`, or fails after `timeout` seconds.

    Staff answer it, unless `answerer` is "user".
    """

    def __init__(
        self,
        name: str,
        *,
        description: str = "A person.",
        timeout: float | None = None,
        answerer: Literal["staff", "user"] = STAFF,
    ) -> None:
        super().__init__(name, description)
        self.traits = NodeTraits(
            "human",
            answerer=checked_choice(name, "answerer", answerer, AUDIENCES),
            request_timeout=checked_seconds(name, "timeout", timeout),
        )

    def conclude(self, step: Step, answer: Answered, said: Message) -> Outcome:
        if answer.decision == "reject":
            raise StepError("rejected", f"Rejected by {answer.by}. {said.content}".strip())
        return Replied(message=step.task.sign(as_message("assistant", said)))
