"""Passes on a remote task's text as it is written, each piece once.

Most agents write into artifacts. Some, such as ADK's, write their pieces as status messages, then
say the whole again, and make an artifact of it only at the end.
"""

from itertools import takewhile

from a2a.types import Artifact, Message, Role, StreamResponse, Task, TaskState, TaskStatus

from handloom.teams.a2a.parts import PROGRESS, text_of
from handloom.user_code.context import Context


class LiveText:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._lengths: dict[str, int] = {}
        """How much of each artifact has been shown."""
        self._heard: set[str] = set()
        self._pieces: list[str] = []
        self._said = 0
        """The length of the pieces together."""

    def add(self, update: StreamResponse) -> None:
        self.catch_up(update.task)
        self._write(update.artifact_update.artifact, append=update.artifact_update.append)
        self._hear_status(update.status_update.status)

    def catch_up(self, task: Task) -> None:
        for artifact in task.artifacts:
            self._write(artifact, append=False)
        latest = takewhile(lambda each: each.role == Role.ROLE_AGENT, reversed(task.history))
        for message in reversed(list(latest)):
            self._hear(message)
        self._hear_status(task.status)

    def _write(self, artifact: Artifact, *, append: bool) -> None:
        length = self._lengths.get(artifact.artifact_id, 0)
        if not (text := text_of(artifact.parts)[0 if append else length :]):
            return
        if length or not (self._lengths or self._pieces):
            self._ctx.stream(text)
        elif not self._lengths and text.startswith("".join(self._pieces)):
            self._ctx.stream(text[self._said :])
        else:
            self._ctx.stream(f"\n\n{text}")
        self._lengths[artifact.artifact_id] = length + len(text)

    def _hear_status(self, status: TaskStatus) -> None:
        if status.state == TaskState.TASK_STATE_WORKING:
            self._hear(status.message)

    def _hear(self, message: Message) -> None:
        if message.message_id in self._heard or not (text := text_of(message.parts)):
            return
        self._heard.add(message.message_id)
        if PROGRESS in message.metadata:
            self._ctx.progress(text)
        elif not self._lengths and not self._repeats(text):
            self._pieces.append(text)
            self._said += len(text)
            self._ctx.stream(text)

    def _repeats(self, text: str) -> bool:
        return len(text) == self._said and text == "".join(self._pieces)
