"""Writes the user view as AG-UI events."""

from collections.abc import AsyncGenerator, Iterator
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
from handloom.gateway.chat.ag_ui.request import RunAgentInput, message_id
from handloom.redaction import redact

Json = dict[str, Any]

_ANSWERS: dict[str, Json] = {
    "question": {"type": "string"},
    "confirmation": {
        "type": "object",
        "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
        "required": ["approved"],
    },
}


async def events(run: RunAgentInput, items: AsyncGenerator[UserItem]) -> AsyncGenerator[Json]:
    """`items` end with a status."""
    ids, messages = {"threadId": run.thread_id, "runId": run.run_id}, _Messages(run)
    yield {"type": "RUN_STARTED", **ids}
    try:
        async with aclosing(items):
            async for item in items:
                for event in _events_of(item, run, messages):
                    yield event
    except HandloomError as error:
        yield {"type": "RUN_ERROR", "message": redact(str(error))}
        return
    if isinstance(item, UserStatus):
        for event in _ending(item, ids, messages):
            yield event


class _Messages:
    """What the browser holds, which each event brings into line with the view."""

    def __init__(self, run: RunAgentInput) -> None:
        self._held = {each.id: each.model_dump(exclude_none=True) for each in run.messages}
        self._open: set[str] = set()

    def write(self, id_in_view: str, text: str, offset: int, **about: str) -> Iterator[Json]:
        about = {"role": "assistant"} | {name: value for name, value in about.items() if value}
        shown = str(self._held.get(key := message_id(id_in_view), {}).get("content", ""))
        text = shown[:offset] + text
        if not text.startswith(shown):
            # Only a snapshot takes text back: the browser drops what that leaves out.
            yield from self.end(id_in_view)
            del self._held[key]
            yield {"type": "MESSAGES_SNAPSHOT", "messages": list(self._held.values())}
            shown = ""
        if text == shown:
            return
        if key not in self._open:
            self._open.add(key)
            yield {"type": "TEXT_MESSAGE_START", "messageId": key, **about}
        self._held[key] = {"id": key, "content": text, **about}
        yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": key, "delta": text[len(shown) :]}

    def end(self, id_in_view: str) -> Iterator[Json]:
        if (key := message_id(id_in_view)) in self._open:
            self._open.remove(key)
            yield {"type": "TEXT_MESSAGE_END", "messageId": key}

    def whole(self, id_in_view: str, text: str, **about: str) -> Iterator[Json]:
        yield from self.write(id_in_view, text, 0, **about)
        yield from self.end(id_in_view)


def _events_of(item: UserItem, run: RunAgentInput, messages: _Messages) -> Iterator[Json]:
    match item:
        case UserText():
            yield from messages.write(item.id, item.text, item.offset, name=item.agent)
        # A browser that sent no messages has just loaded, and needs the user's own too.
        case UserMessage() if item.role == "assistant" or not run.messages:
            yield from messages.whole(item.id, item.text, role=item.role, name=item.agent or "")
            for number, media in enumerate(item.media):
                yield _activity("media", f"{item.id}-{number}", media.model_dump(exclude_none=True))
        case UserRequest(kind="question", state="open", repeats=False):
            yield from messages.whole(f"{item.position}q", item.text, name=item.agent)
        case UserProgress():
            yield _activity("progress", item.run, {"text": item.text})
        case UserFile():
            yield _activity("file", item.id, wording.card_of(item, run.thread_id))


def _ending(status: UserStatus, ids: Json, messages: _Messages) -> Iterator[Json]:
    if status.status in ("failed", "incomplete"):
        yield {"type": "RUN_ERROR", "message": wording.failure_of(status), "code": status.status}
        return
    if notice := wording.WAITS.get(status.status):
        yield from messages.whole(f"{status.position}w", notice)
    outcome: Json = {"type": "cancelled" if status.status == "cancelled" else "success"}
    if status.requests:
        outcome = {"type": "interrupt", "interrupts": list(map(_interrupt, status.requests))}
    yield {"type": "RUN_FINISHED", **ids, "outcome": outcome, "metadata": {"status": status.status}}


def _interrupt(request: UserRequest) -> Json:
    interrupt: Json = {
        "id": request.id,
        "reason": "input_required" if request.kind == "question" else "confirmation",
        "message": wording.request_of(request),
        "responseSchema": _ANSWERS[request.kind],
    }
    if request.kind == "confirmation":
        interrupt["metadata"] = {"tool": request.tool, "arguments": request.arguments or {}}
    return interrupt | ({"expiresAt": request.expires.isoformat()} if request.expires else {})


def _activity(kind: str, key: str, content: Json) -> Json:
    about = {"messageId": f"{kind}-{key}", "activityType": kind}
    return {"type": "ACTIVITY_SNAPSHOT", **about, "content": content}
