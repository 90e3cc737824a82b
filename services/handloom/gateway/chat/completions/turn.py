"""One turn of a chat. The user's message answers what the user was asked, or else starts a run."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from handloom.errors import ConflictError, HandloomError, NotFoundError
from handloom.gateway.chat import turns, wording
from handloom.gateway.chat.completions import marks
from handloom.gateway.chat.completions.marks import Mark
from handloom.gateway.chat.completions.request import ChatRequest, task_of
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.facts import USER, Answered, Asked, Decision, RunRequested
from handloom_contracts.messages import Message
from handloom_contracts.requests import StartRequest


class Turn(NamedTuple):
    thread_id: str
    """As it is stored."""
    run_id: str
    """The run that has the user's message."""
    after: int
    """The chat is owed all that follows this position."""
    mark: Mark
    is_disposable: bool = False
    """The chat could not find this run again if its reply were lost."""


@dataclass
class _Past:
    """What the log says of a marked reply."""

    thread_id: str
    mark: Mark
    begun: int = 0
    """The position of the marked run's request."""
    asked: Asked | None = None
    """The marked request, if it was for the user."""
    asker: str = ""
    answered: Answered | None = None


async def begin(client: ScopedClient, chat: ChatRequest, traceparent: str | None) -> Turn:
    message = chat.new_message
    if not (past := await _past(client, chat)):
        return await _begin_afresh(client, chat, traceparent)
    run_id = past.asker
    if not await _answers(client, chat, past):
        # It waits its turn behind the earlier runs. The thread holds the history already.
        run_id = marks.id_for(chat.model_dump_json(include={"messages"}))
        request = StartRequest(
            team=chat.model,
            task=message.text,
            media=tuple(message.media),
            thread_id=past.thread_id,
            request_id=run_id,
            secrets=chat.secrets,
        )
        await client.submit(request, traceparent)
    return Turn(past.thread_id, run_id, max(past.begun, past.mark.after), past.mark)


@asynccontextmanager
async def cancelled_on_hangup(client: ScopedClient, turn: Turn) -> AsyncIterator[None]:
    """A chat's stop button hangs up, so hanging up cancels the run that has the user's message."""
    try:
        yield
    except (anyio.get_cancelled_exc_class(), GeneratorExit):
        with anyio.CancelScope(shield=True), suppress(HandloomError):
            await client.cancel(turn.thread_id, turn.run_id, "The chat hung up.")
        raise


async def _begin_afresh(client: ScopedClient, chat: ChatRequest, traceparent: str | None) -> Turn:
    task, media = task_of(chat)
    run_id = marks.new_id()
    thread = await turns.find(client, chat.thread_id) if chat.thread_id else None
    request = StartRequest(
        team=chat.model,
        task=task,
        media=tuple(media),
        thread_id=chat.thread_id or run_id,
        request_id=run_id,
        # A wait for staff may be long, so the user can go on writing meanwhile.
        if_busy="queue" if thread and thread.status in wording.WAITS else "reject",
        secrets=chat.secrets,
    )
    started = await client.submit(request, traceparent)
    after = thread.position if thread else 0
    return Turn(started.thread_id, run_id, after, Mark(run_id, run_id), not chat.thread_id)


async def _past(client: ScopedClient, chat: ChatRequest) -> _Past | None:
    """None unless the last reply has a mark, and that names a run of this chat's team."""
    if not (mark := marks.mark_in(chat.last_reply)):
        return None
    try:
        stored = await client.stored_id(chat.thread_id or mark.thread_id)
        past = _Past(await client.reach(stored), mark)
        async with aclosing(client.client.events(past.thread_id)) as events:
            async for event in events:
                match event.data:
                    case RunRequested(team=team) if event.run == mark.run_id:
                        past.begun = event.position if team.name == chat.model else 0
                    case Asked(request=mark.request_id) as asked if asked.audience == USER:
                        past.asked, past.asker = asked, event.run
                    case Answered(request=mark.request_id) as answered:
                        past.answered = answered
    except NotFoundError:
        return None
    return past if past.begun else None


async def _answers(client: ScopedClient, chat: ChatRequest, past: _Past) -> bool:
    """Gives the message as the marked request's answer. Whether it is that answer."""
    if not past.asked:
        return False
    decision, said = _answer_in(chat, past.asked)
    if past.asked.background and decision == "reject":
        return False
    answered = past.answered
    if not answered:
        given = {"approve": None, "reply": said, "reject": said.text or None}[decision]
        try:
            await client.answer(past.thread_id, past.asked.request, decision, given, role=USER)
        except ConflictError:
            # It has expired, or its run has ended, or it was answered just now.
            answered = ((await _past(client, chat)) or past).answered
        else:
            # A rejection holds only text, so any files go on as a message of their own.
            return decision == "reply" or not said.media
    # A regenerated reply sends the same answer again.
    if not answered or (answered.by, answered.decision) != (client.caller.name, decision):
        return False
    before = answered.message or Message(role="user")
    return decision == "approve" or (before.text, before.media) == (said.text, said.media)


def _answer_in(chat: ChatRequest, asked: Asked) -> tuple[Decision, Message]:
    message = chat.new_message
    said = Message(role="user", text=message.text, media=tuple(message.media))
    if asked.kind == "question":
        return "reply", said
    return "approve" if wording.approves(said.text) else "reject", said
