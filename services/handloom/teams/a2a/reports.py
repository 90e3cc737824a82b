"""What the journal keeps of each exchange with a remote agent."""

from typing import Literal, Self

from pydantic import JsonValue, ValidationError

from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class Report(Value):
    """How a remote task stood. It is the `data` of a call's result, beside its text and files."""

    remote_state: Literal["working", "asking", "completed", "failed"]
    reason: str = ""
    task: str = ""
    context: str = ""
    thread: str = ""
    """The thread that sent the message. A fork holds its source's reports too."""
    status: str = ""
    """Tells one question of the task from the next."""
    data: JsonValue = None

    def beside(self, said: Message) -> Message:
        report = self.model_copy(update={"data": said.data}).model_dump(exclude_defaults=True)
        failed = self.remote_state == "failed"
        return said.model_copy(update={"data": report, "failed": failed})

    @classmethod
    def read(cls, result: Message) -> Self:
        """A result with no report came from a person, or from Handloom, in the call's place."""
        try:
            return cls.model_validate(result.data)
        except ValidationError:
            if result.failed:
                return cls(remote_state="failed", reason="remote_failed")
            return cls(remote_state="completed", data=result.data)
