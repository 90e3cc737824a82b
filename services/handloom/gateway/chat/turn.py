"""One turn of a chat. The user's message answers what the user was asked, or else starts a run."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from handloom.client import Client
from handloom.errors import ConflictError, HandloomError, NotFoundError
from handloom.gateway.chat import marks
from handloom.gateway.chat.request import ChatRequest, task_of
from handloom_contracts.facts import USER, Answered, Asked, Decision, IfBusy, RunRequested
from handloom_contracts.messages import Message

_BY = "chat"


class Turn(NamedTuple):
    thread_id: str
    run_id: str
    """The run that has the user's message."""
    runs: list[str]
    """The runs whose answers the chat is owed, oldest first. `run_id` is usually the last."""
    after: int = 0
    """The thread's position when the turn began."""


@dataclass
class _Past:
    """What the log says of a marked reply."""

    thread_id: str
    position: int = 0
    runs: list[str] = field(default_factory=list)
    """The marked run, and the chat's runs since."""
    asked: Asked | None = None
    """The marked request, if it was for the user."""
    asker: str = ""
    answered: Answered | None = None


async def begin(client: Client, chat: ChatRequest, traceparent: str | None) -> Turn:
    message = chat.new_message
    if not (past := await _past(client, chat)):
        return await _begin_afresh(client, chat, traceparent)
    if await _answers(client, chat, past):
        return Turn(past.thread_id, past.asker, past.runs, past.position)
    # It waits its turn behind the earlier runs. The thread holds the history already.
    started = await client.start(
        chat.model,
        message.text,
        media=message.media,
        thread_id=past.thread_id,
        request_id=marks.id_for(chat.model_dump_json(include={"messages"})),
        traceparent=traceparent,
    )
    runs = list(dict.fromkeys([*past.runs, started.run_id]))
    return Turn(past.thread_id, started.run_id, runs, past.position)


@asynccontextmanager
async def cancelled_on_hangup(client: Client, turn: Turn) -> AsyncIterator[None]:
    """A chat's stop button hangs up, so hanging up cancels the run that has the user's message."""
    try:
        yield
    except (anyio.get_cancelled_exc_class(), GeneratorExit):
        with anyio.CancelScope(shield=True), suppress(HandloomError):
            await client.cancel(turn.thread_id, turn.run_id, "The chat hung up.")
        raise


async def _begin_afresh(client: Client, chat: ChatRequest, traceparent: str | None) -> Turn:
    task, media = task_of(chat)
    run_id = marks.new_id()
    started = await client.start(
        chat.model,
        task,
        media=media,
        thread_id=chat.thread_id or run_id,
        request_id=run_id,
        if_busy=await _if_busy(client, chat),
        traceparent=traceparent,
    )
    return Turn(started.thread_id, run_id, [run_id])


async def _if_busy(client: Client, chat: ChatRequest) -> IfBusy:
    """A wait for staff may be long, so the user can go on writing meanwhile."""
    with suppress(NotFoundError):
        requests = await client.requests(chat.thread_id) if chat.thread_id else []
        if requests and all(request.approver != USER for request in requests):
            return "queue"
    return "reject"


async def _past(client: Client, chat: ChatRequest) -> _Past | None:
    """None unless the last reply has a mark, and that names a run of this chat's team."""
    if not (mark := marks.mark_in(chat.last_reply)):
        return None
    past = _Past(chat.thread_id or mark.thread_id)
    try:
        async with aclosing(client.events(past.thread_id)) as events:
            async for event in events:
                past.position = event.position
                match event.data:
                    case RunRequested(team=team) if marks.is_chat_id(event.run):
                        if past.runs or (event.run, team.name) == (mark.run_id, chat.model):
                            past.runs.append(event.run)
                    case Asked(request=mark.request_id) as asked if asked.audience == USER:
                        past.asked, past.asker = asked, event.run
                    case Answered(request=mark.request_id) as answered:
                        past.answered = answered
    except NotFoundError:
        return None
    return past if past.runs else None


async def _answers(client: Client, chat: ChatRequest, past: _Past) -> bool:
    """Gives the message as the marked request's answer. Whether it is that answer."""
    if not past.asked:
        return False
    decision, said = _answer_in(chat, past.asked)
    answered = past.answered
    if not answered:
        about = past.thread_id, past.asked.request
        try:
            if decision == "approve":
                await client.approve(*about, by=_BY, role=USER)
            elif decision == "reply":
                await client.resolve(*about, said, by=_BY, role=USER)
            else:
                await client.reject(*about, chat.new_message.text, by=_BY, role=USER)
        except ConflictError:
            # It has expired, or its run has ended, or it was answered just now.
            answered = ((await _past(client, chat)) or past).answered
        else:
            # A rejection holds only text, so any files go on as a message of their own.
            return decision == "reply" or not said.media
    # A regenerated reply sends the same answer again.
    if not answered or (answered.by, answered.decision) != (_BY, decision):
        return False
    before = answered.message or Message(role="user")
    return decision == "approve" or (before.text, before.media) == (said.text, said.media)


def _answer_in(chat: ChatRequest, asked: Asked) -> tuple[Decision, Message]:
    message = chat.new_message
    said = Message(role="user", text=message.text, media=tuple(message.media))
    if asked.kind == "question":
        return "reply", said
    return "approve" if said.text.strip(' \n."').lower() == "approve" else "reject", said
