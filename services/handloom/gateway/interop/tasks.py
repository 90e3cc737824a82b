"""A run as a task, which is how A2A and MCP both show it. It is made from the user view alone."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import UTC, datetime
from typing import NamedTuple, Self

from pydantic import TypeAdapter
from pydantic_core import to_json

from handloom.bus.registry import Deployment
from handloom.client import user_view
from handloom.client.files import file
from handloom.core.views.user.items import (
    PlainStatus,
    UserFile,
    UserItem,
    UserMessage,
    UserRequest,
    UserStatus,
)
from handloom.errors import ConflictError, NotFoundError
from handloom.gateway.chat.wording import approves, request_of
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.facts import USER, Decision
from handloom_contracts.messages import File, Message

History = list[tuple[datetime, UserItem]]

_OVER = ("completed", "incomplete", "failed", "cancelled", "steered")
_ID = TypeAdapter(tuple[str, str, int])


class TaskId(NamedTuple):
    """It says all that any replica needs to find the task, and grants nothing."""

    thread: str
    """As the caller names it."""
    run: str
    retries: int = 0
    """A task that has ended stays so. When staff retry its run, that is another task."""

    def __str__(self) -> str:
        return urlsafe_b64encode(to_json(self)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(*_ID.validate_json(urlsafe_b64decode(text + "==")))
        except ValueError:
            raise NotFoundError(f"There is no task {text!r:.80}.") from None


class Task:
    def __init__(self, scoped: ScopedClient, task_id: TaskId, stored: str) -> None:
        self._scoped, self.id, self._stored = scoped, task_id, stored
        self._status: UserStatus | None = None
        self._open: dict[str, UserRequest] = {}
        self._position = 0
        self._has_ended = False
        self.updated = datetime.now(UTC)
        self.messages: list[UserMessage] = []
        self.files: list[UserFile] = []
        self.retries = 0
        """How often its run has been retried so far."""

    @classmethod
    async def read(cls, scoped: ScopedClient, task_id: TaskId) -> Self:
        stored = await scoped.reach(task_id.thread)
        history = await user_view.history(scoped.client.engine, stored)
        return cls(scoped, task_id, stored).after(history)

    def after(self, history: History) -> Self:
        for time, item in history:
            self._add(item, time)
        if not self._status or self.id.retries not in range(self.retries + 1):
            raise NotFoundError(f"There is no task {str(self.id)!r:.80}.")
        return self

    @property
    def status(self) -> PlainStatus:
        status = self._status.status if self._status else "queued"
        # An answer is stored a moment before a worker takes the run up again.
        is_answered = all(each.background for each in self.requests)
        return "running" if status == "waiting_for_user" and is_answered else status

    @property
    def is_over(self) -> bool:
        return self.status in _OVER

    @property
    def requests(self) -> list[UserRequest]:
        """What the user is asked, oldest first, with those in the background last."""
        asked = self._status.requests if self._status else ()
        still_open = (each for each in asked if each.id in self._open)
        return sorted(still_open, key=lambda each: each.background)

    @property
    def replies(self) -> list[UserMessage]:
        """Without what was said on the way, unless the run has completed with nothing else."""
        said = [each for each in self.messages if each.role == "assistant" and not each.cut_short]
        final = [each for each in said if not each.interim]
        return final or (said[-1:] if self.status == "completed" else [])

    @property
    def note(self) -> str:
        """What the caller is told beside the status."""
        asked = [wording(each) for each in self.requests[:1]]
        return "\n\n".join([*filter(None, [_NOTES.get(self.status)]), *asked])

    async def content(self, made: UserFile) -> File:
        return await file(self._scoped.client.engine, self._stored, made.id)

    async def news(self, *, until: Iterable[PlainStatus] = ()) -> AsyncGenerator[UserItem]:
        """Keeps the task up to date until it is over, or has one of those statuses."""
        last = (*_OVER, *until)
        if self.status in last:
            return
        items = user_view.follow(self._scoped.client.engine, self._stored, self._position)
        async with aclosing(items):
            async for item in items:
                if self._add(item, datetime.now(UTC)):
                    yield item
                if self.status in last:
                    return

    async def answer(
        self, request_id: str | None, said: Message, *, declines: bool = False
    ) -> Self:
        """Answers that request, or else the oldest. It gives the task that then goes on."""
        if request_id is None and self.status == "waiting_for_user":
            request_id = self.requests[0].id
        if not (request := self._open.get(request_id or "")):
            raise ConflictError("That is not being asked of you. For more, start another task.")
        decision: Decision = "reject" if declines else "reply"
        if request.kind == "confirmation":
            decision = "approve" if approves(said.text) and not declines else "reject"
        answer = {"approve": None, "reject": said.content, "reply": said}[decision]
        started = await self._scoped.answer(self._stored, request.id, decision, answer, role=USER)
        next_id = TaskId(self.id.thread, started.run_id) if self.is_over else self.id
        return await self.read(self._scoped, next_id)

    async def cancel(self) -> None:
        if self.is_over:
            raise ConflictError(f"The task has ended already, as {self.status}.")
        await self._scoped.cancel(self._stored, self.id.run, "The caller cancelled its task.")

    def _add(self, item: UserItem, time: datetime) -> bool:
        """Whether the item may have changed this task."""
        self._position = item.position
        if isinstance(item, UserRequest):
            self._open[item.id] = item
            if item.state != "open":
                del self._open[item.id]
            return True
        if item.run != self.id.run:
            return False
        if isinstance(item, UserStatus):
            self.retries += self._has_ended and item.status not in _OVER
            self._has_ended = item.status in _OVER
        if self.retries > self.id.retries:
            return False
        self.updated = time
        match item:
            case UserStatus():
                self._status = item
            case UserMessage():
                self.messages.append(item)
            case UserFile():
                self.files.append(item)
        return True


_NOTES = {
    "waiting_for_staff": "This is waiting for staff.",
    "waiting": "This is waiting for an event or a time.",
    "incomplete": "The team was stopped by a limit before it had finished.",
    "failed": "The team failed. Its staff can see why.",
    "steered": "The message has joined the task that was under way.",
}


def wording(request: UserRequest) -> str:
    how = '\n\nAnswer "approve" to allow it. Anything else rejects it.'
    return request_of(request) + (how if request.kind == "confirmation" else "")


def description_of(deployment: Deployment) -> str:
    """A lone agent is served as a team of one, which has no description of its own."""
    team = deployment.team
    lone = team.children.get(team.name)
    return team.description or (lone and lone.description) or f"Gives a task to {team.name}."
