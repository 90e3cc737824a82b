"""Writes a task, its news and a team's card in the terms of A2A."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from a2a import types
from a2a.types import Artifact, Part, Role, TaskState
from pydantic_core import to_jsonable_python

from handloom.bus.registry import Deployment
from handloom.core.views.user.items import UserFile, UserMessage, UserProgress, UserStatus, UserText
from handloom.gateway.interop.tasks import Task, description_of
from handloom.teams.a2a.parts import PROGRESS, file_part, parts_of
from handloom.user_code.plain import MEDIA_SIGNATURES
from handloom_contracts.messages import Message

Update = types.Task | types.TaskStatusUpdateEvent | types.TaskArtifactUpdateEvent

STATES = {
    "queued": TaskState.TASK_STATE_SUBMITTED,
    "running": TaskState.TASK_STATE_WORKING,
    "waiting": TaskState.TASK_STATE_WORKING,
    "waiting_for_staff": TaskState.TASK_STATE_WORKING,
    "waiting_for_user": TaskState.TASK_STATE_INPUT_REQUIRED,
    "completed": TaskState.TASK_STATE_COMPLETED,
    "steered": TaskState.TASK_STATE_COMPLETED,
    "incomplete": TaskState.TASK_STATE_FAILED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}
MEDIA_TYPES = ["text/plain", "application/json", *MEDIA_SIGNATURES]


def card_of(deployment: Deployment, url: str) -> types.AgentCard:
    name = deployment.team.name
    description = description_of(deployment)
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer")
    return types.AgentCard(
        name=name,
        description=description,
        version="1",
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
            for version in ("1.0", "0.3")
            for binding in ("JSONRPC", "HTTP+JSON")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=MEDIA_TYPES,
        default_output_modes=MEDIA_TYPES,
        skills=[types.AgentSkill(id=name, name=name, description=description, tags=[name])],
    )


async def whole(task: Task, history: int | None = None, *, artifacts: bool = True) -> types.Task:
    """`history` is how many of the latest messages it is to have. By default, all."""
    written = types.Task(id=str(task.id), context_id=task.id.thread, status=_status(task))
    for said in task.messages[0 if history is None else max(len(task.messages) - history, 0) :]:
        role = Role.ROLE_USER if said.role == "user" else Role.ROLE_AGENT
        written.history.append(_message(task, said.id, role, _parts(said)))
    if artifacts:
        written.artifacts.extend(map(_reply, task.replies))
        written.artifacts.extend([await _file(task, each) for each in task.files])
    return written


async def updates(task: Task, history: int | None = None) -> AsyncGenerator[Update]:
    """The whole task, and then its changes until it is over or needs input."""
    yield await whole(task, history)
    where: dict[str, Any] = {"task_id": str(task.id), "context_id": task.id.thread}
    told, written = (task.status, task.note), dict[str, list[str]]()

    def change(artifact: Artifact, append: bool = False, last: bool = True) -> Update:
        return types.TaskArtifactUpdateEvent(
            artifact=artifact, append=append, last_chunk=last, **where
        )

    def report(status: types.TaskStatus) -> Update:
        return types.TaskStatusUpdateEvent(status=status, **where)

    async with aclosing(task.news(until=["waiting_for_user"])) as news:
        async for item in news:
            match item:
                case UserText() if item.text or item.id in written:
                    written[item.id] = written[item.id] if item.offset else []
                    written[item.id].append(item.text)
                    yield change(_text(item.id, item.text), bool(item.offset), last=False)
                case UserMessage() if item.cut_short or item.interim:
                    if written.pop(item.id, None):
                        yield change(_text(item.id, ""))
                case UserMessage(role="assistant"):
                    shown = "".join(written.pop(item.id, ()))
                    # Some clients only ever append, so text that they have is not sent again.
                    if shown and item.text.startswith(shown) and _is_plain(item):
                        yield change(_text(item.id, item.text[len(shown) :]), append=True)
                    else:
                        yield change(_reply(item))
                case UserStatus() if task.is_over:
                    for reply in task.replies:
                        if reply.interim:
                            yield change(_reply(reply))
                case UserFile():
                    yield change(await _file(task, item))
                case UserProgress() if not task.requests:
                    yield report(_status(task, f"{item.position}p", item.text))
            if told != (told := (task.status, task.note)):
                yield report(_status(task))


def _status(task: Task, message_id: str = "", text: str = "") -> types.TaskStatus:
    status = types.TaskStatus(state=STATES[task.status])
    status.timestamp.FromDatetime(task.updated)
    if text := text or task.note:
        asked = task.requests
        message_id = message_id or (asked[0].id if asked else task.status)
        status.message.CopyFrom(_message(task, message_id, Role.ROLE_AGENT, [Part(text=text)]))
        if asked:
            fields = {"id", "kind", "agent", "text", "tool", "arguments", "expires"}
            listed = [each.model_dump(include=fields, exclude_defaults=True) for each in asked]
            status.message.metadata.update({"requests": to_jsonable_python(listed)})
        elif not task.is_over:
            status.message.metadata[PROGRESS] = True
    return status


def _message(task: Task, name: str, role: Role, parts: list[Part]) -> types.Message:
    return types.Message(
        message_id=f"{task.id.run}-{name}",
        task_id=str(task.id),
        context_id=task.id.thread,
        role=role,
        parts=parts,
    )


def _is_plain(said: UserMessage) -> bool:
    return said.data is None and not said.media


def _parts(said: UserMessage) -> list[Part]:
    value = Message(role=said.role, data=said.data, media=said.media)
    # The user view gives a value that has no text its JSON as text.
    text = "" if said.text == value.content else said.text
    return parts_of(value.model_copy(update={"text": text}))


def _text(reply_id: str, text: str) -> Artifact:
    return Artifact(artifact_id=reply_id, name="reply", parts=[Part(text=text)])


def _reply(said: UserMessage) -> Artifact:
    return Artifact(artifact_id=said.id, name="reply", parts=_parts(said))


async def _file(task: Task, made: UserFile) -> Artifact:
    part = file_part(await task.content(made))
    return Artifact(artifact_id=made.id, name=made.name, parts=[part])
