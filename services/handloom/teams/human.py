"""A person as a member of a team."""

from handloom.errors import StepError
from handloom.teams.context import context_of
from handloom.teams.member import Node
from handloom.teams.step import Pause, Step
from handloom.user_code.options import checked_seconds
from handloom.user_code.values import as_message
from handloom_contracts.facts import Asked, Outcome, Replied
from handloom_contracts.messages import Message


class Human(Node):
    """Its turn is a question that waits for `client.resolve`, or fails after `timeout` seconds."""

    def __init__(
        self, name: str, *, description: str = "A person.", timeout: float | None = None
    ) -> None:
        super().__init__(name, description)
        self._seconds = checked_seconds(name, "timeout", timeout)

    async def perform(self, step: Step) -> Outcome:
        key = step.task.start.key
        if not (turn := step.task.calls.get(key)):
            question = Message(role="assistant", text=await self._question(step))
            await step.record(
                Asked(
                    request=step.request_id(key),
                    kind="question",
                    call=key,
                    message=question,
                    seconds=self._seconds,
                )
            )
        if not turn or not (answer := turn.answer):
            raise Pause
        said = await step.load(answer.message or Message(role="user"))
        if answer.decision == "reject":
            raise StepError("rejected", f"Rejected by {answer.by}. {said.content}".strip())
        return Replied(message=step.sign(as_message("assistant", said)))

    async def _question(self, step: Step) -> str:
        ctx = await context_of(step)
        return ctx.task if step.task.start.brief else ctx.messages[-1].content
