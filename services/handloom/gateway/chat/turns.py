"""One turn of a chat that names its thread. The thread holds the history, and not the browser."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from handloom.core.tasks import key_of
from handloom.core.views.user.items import UserMessage, UserRequest, UserThread
from handloom.errors import ConflictError, NotFoundError, UsageError
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.facts import USER, Decision
from handloom_contracts.messages import Message
from handloom_contracts.requests import StartRequest


class Answer(NamedTuple):
    request_id: str
    decision: Decision
    said: object = None


class Said(NamedTuple):
    """The user's new message."""

    id: str
    message: Message
    follows: Sequence[str] = ()
    """The ids of the requests that the user saw just before they wrote it."""


class Turn(NamedTuple):
    thread_id: str
    """As it is stored."""
    after: int
    """The position that the turn follows."""


async def find(client: ScopedClient, thread_id: str) -> UserThread | None:
    with suppress(NotFoundError):
        return await client.client.user_view(await client.reach(await client.stored_id(thread_id)))
    return None


async def answer(client: ScopedClient, thread_id: str, answers: Sequence[Answer]) -> Turn:
    """An answer that comes again, or too late, is passed over. The stream says how things stand."""
    thread = await find(client, thread_id)
    if not thread:
        raise NotFoundError(f"There is no thread {thread_id!r:.80}.")
    asked = {each.id: each for each in thread.items if isinstance(each, UserRequest)}
    if unknown := [each.request_id for each in answers if each.request_id not in asked]:
        raise NotFoundError(f"You have no request {unknown[0]!r:.80}.")
    for each in answers:
        if asked[each.request_id].state == "open":
            await _give(client, thread, each)
    return Turn(thread.thread_id, thread.position)


async def say(
    client: ScopedClient,
    team: str,
    thread_id: str,
    said: Said,
    secrets: Mapping[str, str],
    traceparent: str | None,
) -> Turn:
    """The message answers what the user was just asked, or else starts a run. Sent twice, once."""
    message = said.message
    if not message.text.strip() and not message.media:
        raise UsageError("The user's message is empty.")
    thread = await find(client, thread_id)
    if thread and await _answers(client, thread, said):
        return Turn(thread.thread_id, thread.position)
    run_id = key_of(said.id, message.model_dump_json())[:24]
    request = StartRequest(
        team=team,
        task=message.text,
        media=message.media,
        thread_id=thread_id,
        request_id=run_id,
        secrets=dict(secrets),
    )
    started = await client.submit(request, traceparent)
    if not thread:
        return Turn(started.thread_id, 0)
    earlier = (each for each in _own_messages(thread) if each.run == started.run_id)
    return Turn(started.thread_id, next((int(each.id) for each in earlier), thread.position))


def last_turn(thread: UserThread) -> Turn:
    """All that has followed the user's last message."""
    return Turn(thread.thread_id, max((int(each.id) for each in _own_messages(thread)), default=0))


async def _answers(client: ScopedClient, thread: UserThread, said: Said) -> bool:
    """Gives the message as an answer if it is one. A message in place of a confirmation rejects."""
    message = said.message
    for request in thread.items:
        if not isinstance(request, UserRequest) or request.id not in said.follows:
            continue
        if request.state != "open":
            # A regenerated reply sends the same answer again.
            last = _own_messages(thread)[-1:]
            if [(m.run, m.text) for m in last] == [(request.run, message.text)]:
                return True
        elif request.kind == "question":
            return await _give(client, thread, Answer(request.id, "reply", message))
        elif not request.background:
            given = await _give(client, thread, Answer(request.id, "reject", message.text or None))
            # A rejection holds only text, so any files go on as a message of their own.
            return given and not message.media
    return False


async def _give(client: ScopedClient, thread: UserThread, answer: Answer) -> bool:
    try:
        await client.answer(thread.thread_id, *answer, role=USER)
    except ConflictError:
        return False
    return True


def _own_messages(thread: UserThread) -> list[UserMessage]:
    return [each for each in thread.items if isinstance(each, UserMessage) and each.role == "user"]
