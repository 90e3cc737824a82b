"""Writes the user view as the chunks of one assistant message, in types that version 6 knows."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from handloom.core.views.user.items import (
    UserFile,
    UserItem,
    UserMessage,
    UserProgress,
    UserRequest,
    UserStatus,
    UserText,
)
from handloom.errors import HandloomError
from handloom.gateway.chat import wording
from handloom.gateway.chat.ai_sdk.request import Approval
from handloom.gateway.chat.appending import Appender
from handloom.gateway.chat.media import data_url
from handloom.gateway.chat.turns import Turn
from handloom.redaction import redact

Json = dict[str, Any]


async def chunks(
    turn: Turn, items: AsyncGenerator[UserItem], approvals: Sequence[Approval] = ()
) -> AsyncGenerator[Json]:
    """`items` end with a status. `approvals` are those of the message that this continues."""
    yield {"type": "start", "messageMetadata": {"position": turn.after}}
    appender, shown = Appender(), {each.id for each in approvals}
    try:
        async with aclosing(items):
            async for item in items:
                for chunk in _chunks_of(item, turn, appender, shown):
                    yield chunk
    except HandloomError as error:
        yield {"type": "error", "errorText": redact(str(error))}
        return
    if isinstance(item, UserStatus):
        for chunk in _ending(item):
            yield chunk


def _chunks_of(item: UserItem, turn: Turn, appender: Appender, shown: set[str]) -> Iterator[Json]:
    match item:
        case UserText() | UserMessage(role="assistant"):
            for piece in appender.add(item):
                yield from _text(piece.id, piece.text, piece.begins, bool(piece.ends))
                for media in piece.ends.media if piece.ends else ():
                    yield {"type": "file", "url": data_url(media), "mediaType": media.media_type}
        case UserRequest(kind="question", state="open", repeats=False):
            yield from _text(item.id, item.text)
        case UserRequest(state="approved") if item.id in shown:
            output = {"approved": True}
            yield {"type": "tool-output-available", "toolCallId": item.id, "output": output}
        case UserRequest(state="rejected" | "expired" | "withdrawn") if item.id in shown:
            yield {"type": "tool-output-denied", "toolCallId": item.id}
        case UserProgress():
            yield {"type": "data-progress", "id": item.run, "data": {"text": item.text}}
        case UserFile():
            about = wording.card_of(item, turn.thread_id)
            yield {"type": "data-file", "id": item.id, "data": about}


def _ending(status: UserStatus) -> Iterator[Json]:
    if notice := wording.WAITS.get(status.status):
        yield from _text(f"{status.position}w", notice)
    for request in status.requests:
        if request.kind == "question":
            yield {"type": "data-question", "id": request.id, "data": {"text": request.text}}
            continue
        call = {"toolCallId": request.id, "toolName": request.tool, "input": request.arguments}
        yield {"type": "tool-input-available", **call, "dynamic": True, "providerExecuted": True}
        yield {"type": "tool-approval-request", "approvalId": request.id, "toolCallId": request.id}
    metadata = {"position": status.position, "status": status.status}
    if status.status in ("failed", "incomplete"):
        yield {"type": "message-metadata", "messageMetadata": metadata}
        yield {"type": "error", "errorText": wording.failure_of(status)}
    else:
        yield {"type": "finish", "finishReason": "stop", "messageMetadata": metadata}


def _text(part_id: str, text: str, begins: bool = True, ends: bool = True) -> Iterator[Json]:
    if begins:
        yield {"type": "text-start", "id": part_id}
    if text:
        yield {"type": "text-delta", "id": part_id, "delta": text}
    if ends:
        yield {"type": "text-end", "id": part_id}
