"""A remote agent's tasks: send a message, follow the task, cancel it.

Servers differ in what they stream, so a stream is only a hint, and `GetTask` is the truth.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from time import monotonic
from typing import TypeVar, cast

from a2a import types
from a2a.client import Client, ClientCallContext
from a2a.types import Role, Task, TaskState, TaskStatus

from handloom.core.tasks import key_of
from handloom.errors import StepError
from handloom.teams.a2a.connection import PROMPTLY, Connection, UnavailableError, named_errors
from handloom.teams.a2a.live_text import LiveText
from handloom.teams.a2a.parts import message_of, parts_of
from handloom.teams.a2a.reports import Report
from handloom.tools.base import OutcomeUnknownError
from handloom.user_code.context import Context
from handloom_contracts.messages import Message

T = TypeVar("T")

PATIENCE_BEFORE = 5.0
"""Seconds for which an agent that is down is tried, before it has been sent anything."""
PATIENCE_AFTER = 60.0
"""The same once it has a task, which may well outlive a restart."""
_LAST_WORD = 2.0
_LONGEST_DESCRIPTION = 2000
_FAILURES = {
    TaskState.TASK_STATE_FAILED: ("remote_failed", "Its task failed."),
    TaskState.TASK_STATE_CANCELED: ("remote_cancelled", "Its task was cancelled."),
    TaskState.TASK_STATE_REJECTED: ("remote_refused", "It rejected the task."),
    TaskState.TASK_STATE_AUTH_REQUIRED: ("remote_refused", "It asks for more credentials."),
    TaskState.TASK_STATE_UNSPECIFIED: ("remote_malformed", "Its task has no known state."),
}
_BUSY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class Peer:
    """Its methods raise `StepError`, with a reason that begins with `remote_`."""

    def __init__(self, url: str, token: str | None, timeout: float | None) -> None:
        self._connection, self._timeout = Connection(url, token, timeout), timeout

    async def description(self) -> str:
        card = await self._connection.card()
        skills = "; ".join(skill.description or skill.name for skill in card.skills)
        return " ".join((card.description or skills).split())[:_LONGEST_DESCRIPTION]

    async def send(self, said: Message, key: str, known: Report) -> Message:
        """Starts a task, or answers the one that is known. It may raise `OutcomeUnknownError`."""
        request = types.SendMessageRequest(
            message=types.Message(
                message_id=key,
                role=Role.ROLE_USER,
                task_id=known.task,
                context_id=known.context,
                parts=parts_of(said),
            ),
            configuration=types.SendMessageConfiguration(return_immediately=True),
        )

        async def deliver() -> Message:
            async with self._connection.open() as (client, _):
                return await _seen_through(self._deliver(client, request, known))

        return await _patiently(deliver, PATIENCE_BEFORE)

    async def _deliver(
        self, client: Client, request: types.SendMessageRequest, known: Report
    ) -> Message:
        # Some servers answer only when the task has ended, whatever they are asked.
        waiting = ClientCallContext(timeout=self._timeout or 1e9)
        try:
            with named_errors():
                [response] = [each async for each in client.send_message(request, context=waiting)]
                if response.HasField("task"):
                    return _result(response.task, known)
                context = response.message.context_id or known.context
                report = Report(remote_state="completed", context=context, thread=known.thread)
                return report.beside(message_of("tool", response.message.parts))
        except UnavailableError as error:
            raise OutcomeUnknownError if error.delivered else error from None

    async def follow(self, known: Report, ctx: Context) -> Message:
        """Returns when the task has ended, or asks a new question."""
        shown, pause = LiveText(ctx), 0.05

        async def look() -> Message | None:
            async with self._connection.open(streaming=True) as (client, card):
                for listens in (card.capabilities.streaming, False):
                    with named_errors():
                        task = await client.get_task(types.GetTaskRequest(id=known.task))
                        result = _result(task, known)
                    if Report.read(result).remote_state != "working":
                        return result
                    shown.catch_up(task)
                    if not listens:
                        break
                    await _listen(client, known, shown)
            return None

        try:
            async with asyncio.timeout(self._timeout):
                while not (result := await _patiently(look, PATIENCE_AFTER)):
                    pause = min(pause * 1.5, 2)
                    await asyncio.sleep(pause)
        except TimeoutError:
            detail = f"Its task took over {self._timeout:g} s. Retry, or raise its timeout."
            raise StepError("remote_timeout", detail) from None
        return result

    async def cancel(self, task_id: str) -> None:
        async with self._connection.open() as (client, _):
            try:
                with named_errors():
                    await client.cancel_task(types.CancelTaskRequest(id=task_id))
            except StepError as error:
                # Otherwise the task has ended, is forgotten or cannot be cancelled.
                if isinstance(error, UnavailableError):
                    raise


async def _listen(client: Client, known: Report, shown: LiveText) -> None:
    """Returns when the task seems to have settled, or the stream has ended or gone quiet."""
    request = types.SubscribeToTaskRequest(id=known.task)
    updates = cast("AsyncGenerator[types.StreamResponse]", client.subscribe(request))
    try:
        with named_errors():
            # Pings keep a connection alive, so the time without news is measured here.
            async with aclosing(updates), asyncio.timeout(PROMPTLY) as quiet:
                async for update in updates:
                    quiet.reschedule(asyncio.get_running_loop().time() + PROMPTLY)
                    shown.add(update)
                    changed = update.task if update.HasField("task") else update.status_update
                    if changed.status.state and not _is_busy(changed.status, known):
                        return
    except StepError as error:
        if error.reason == "remote_too_large":
            raise


def _is_busy(status: TaskStatus, known: Report) -> bool:
    """A server may show a question for a moment after it has taken the answer."""
    return status.state in _BUSY or _stamp(status) == known.status


def _stamp(status: TaskStatus) -> str:
    said = status.message
    texts = (part.text for part in said.parts)
    return key_of(str(status.state), said.message_id or str(status.timestamp), *texts)[:12]


def _result(task: Task, known: Report) -> Message:
    status, said = task.status, message_of("tool", task.status.message.parts)
    if not task.id or known.task not in ("", task.id):
        raise StepError("remote_malformed", "It answered with another task, or one with no id.")
    found: dict[str, str] = {"task": task.id, "context": task.context_id or known.context}
    if _is_busy(status, known):
        found["remote_state"], said = "working", Message(role="tool")
    elif status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
        found |= {"remote_state": "asking", "status": _stamp(status)}
        said = said if said.content else _output(task)
    elif status.state == TaskState.TASK_STATE_COMPLETED:
        found["remote_state"], said = "completed", _output(task)
    else:
        reason, detail = _FAILURES[status.state]
        found |= {"remote_state": "failed", "reason": reason}
        said = Message(role="tool", text=f"{detail} {said.content[:2000]}".strip())
    return known.model_copy(update=found).beside(said)


def _output(task: Task) -> Message:
    """Its artifacts, or else the last thing that the agent said."""
    if not task.artifacts:
        spoken = [each for each in task.history if each.role == Role.ROLE_AGENT]
        last = task.status.message if task.status.message.parts or not spoken else spoken[-1]
        return message_of("tool", last.parts)
    # The parts of an artifact are often the pieces in which it was streamed.
    texts = (message_of("tool", each.parts, between="").text for each in task.artifacts)
    whole = message_of("tool", (part for each in task.artifacts for part in each.parts))
    return whole.model_copy(update={"text": "\n\n".join(filter(None, texts))})


async def _patiently(request: Callable[[], Awaitable[T]], seconds: float) -> T:
    give_up, pause = None, 0.1
    while True:
        try:
            return await request()
        except UnavailableError:
            give_up = give_up or monotonic() + seconds
            if monotonic() + pause > give_up:
                raise
        await asyncio.sleep(pause := min(pause * 2, 2))


async def _seen_through(sending: Awaitable[T]) -> T:
    """An interrupted send gets a moment to finish, as a task can be cancelled only by its id."""
    task = asyncio.ensure_future(sending)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            return await asyncio.wait_for(task, _LAST_WORD)
        raise
