"""Turns any view of a conversation into turns that every API accepts.

The result starts with a user turn and ends with a user turn or answered calls. No turn is blank,
user turns never touch, and a reply follows a reply only if the first made calls. Every call has a
portable name, a unique portable id, an object for arguments and a result. A turn depends on
nothing after it, so a longer history starts with the same turns, as caches and signatures need.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from handloom.models.request.media import GIF, JPEG, PDF, PNG, WEBP
from handloom.models.request.names import checksum, portable_name
from handloom.models.text import blank, clean, to_text
from handloom_contracts.messages import Media, Message, Native, ToolCall

_MEDIA_TYPES = frozenset({PDF, PNG, JPEG, GIF, WEBP})
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_UNANSWERED = Message(role="tool", text="This call was not run.", failed=True)

Part = str | Media
UserTurn = list[Part]
CONTINUE: UserTurn = ["Continue."]
"""Stands where an API needs a user's turn and the conversation has none."""


@dataclass(slots=True)
class Call:
    id: str
    name: str
    arguments: str
    input: dict[str, Any]
    """`arguments`, parsed."""
    result: str
    media: Sequence[Media]
    failed: bool

    @property
    def labelled_result(self) -> str:
        """For the APIs that cannot mark a result as an error."""
        return f"Error: {self.result}" if self.failed else self.result


Piece = tuple[str | Call | None, dict[str, Any]]
"""Text, a call or neither, with the provider's own fields that go with it."""


@dataclass(slots=True)
class ReplyTurn:
    text: str
    calls: list[Call]
    native: Native | None

    @property
    def paused(self) -> bool:
        return self.native is not None and {"paused": True} in self.native.items

    def pieces(self, origin: str) -> list[Piece]:
        """The reply as its provider laid it out if it is going back there, and plain if not."""
        if self.native and self.native.origin == origin and (pieces := self._fill(self.native)):
            return pieces
        pieces = [] if blank(self.text) else [(self.text, {})]
        for call in self.calls:
            pieces.append((call, {}))
        return pieces

    def _fill(self, native: Native) -> list[Piece]:
        """Puts text and calls into the layout that `Reply` kept. Empty if they no longer fit."""
        pieces: list[Piece] = []
        chars = calls = 0
        items: Sequence[Any] = native.items
        for item in items:
            value: str | Call | None = None
            if "chars" in item:
                value = self.text[chars : chars + item["chars"]]
                chars += item["chars"]
            elif "call" in item:
                value = self.calls[calls] if calls < len(self.calls) else None
                calls += 1
            if "fields" in item:
                pieces.append((value, item["fields"]))
        return pieces if (chars, calls) == (len(self.text), len(self.calls)) else []


Turn = UserTurn | ReplyTurn


def portable(
    messages: Sequence[Message],
    tools: Mapping[str, str],
    *,
    media_in_results: bool,
    resumes: bool = False,
) -> list[Turn]:
    """`tools` maps each offered tool to its portable name. With none, past calls are told as text.

    Media can move from results to a user turn. If the API `resumes` paused replies, they are kept
    even when they have no text.
    """
    turns: list[Turn] = []
    ids: set[str] = set()
    for message, results in _with_results(messages):
        if message.role != "assistant":
            _say(turns, _parts(message))
            continue
        text = _text(message)
        if message.failed and not blank(text):
            text += "\n[This reply was cut short.]"
        calls = [_call(call, results, ids, tools) for call in message.calls]
        if calls and not tools:
            _reply(turns, ReplyTurn(text, [], None))
            for call in calls:
                told = f"[You called {call.name}({call.arguments}).]\n{call.labelled_result}"
                _say(turns, [told, *call.media])
        else:
            native = None if message.failed else message.native
            _reply(turns, ReplyTurn(text, calls, native), resumes)
            for call in calls:
                if call.media and not media_in_results:
                    _say(turns, [f"[Returned by the call {call.id} to {call.name}:]", *call.media])
        for unclaimed in results:
            _say(turns, _parts(unclaimed))
    if not _awaits_reply(turns):
        turns.append(CONTINUE)
    return turns


def _with_results(messages: Sequence[Message]) -> Iterator[tuple[Message, list[Message]]]:
    position, count = 0, len(messages)
    while position < count:
        message = messages[position]
        position += 1
        results = []
        while message.calls and position < count and messages[position].role == "tool":
            results.append(messages[position])
            position += 1
        yield message, results


def _say(turns: list[Turn], parts: list[Part]) -> None:
    if turns and isinstance(last := turns[-1], list):
        last.extend(parts)
    elif parts:
        turns.append(parts)


def _reply(turns: list[Turn], reply: ReplyTurn, resumes: bool = False) -> None:
    if reply.calls or not blank(reply.text) or (resumes and reply.paused):
        if not _awaits_reply(turns):
            turns.append(CONTINUE)
        turns.append(reply)


def _awaits_reply(turns: list[Turn]) -> bool:
    return bool(turns) and (isinstance(last := turns[-1], list) or bool(last.calls))


def _text(message: Message) -> str:
    if message.data is not None and blank(message.text):
        return clean(to_text(message.data))
    return clean(message.text)


def _parts(message: Message) -> list[Part]:
    text = _text(message)
    parts: list[Part] = [] if blank(text) else [text]
    for media in message.media:
        if media.media_type not in _MEDIA_TYPES or not media.base64:
            parts.append(f"[An attachment of type {media.media_type!a} cannot be shown.]")
        else:
            parts.append(media.model_copy(update={"name": clean(media.name or "document.pdf")}))
    return parts


def _call(call: ToolCall, results: list[Message], ids: set[str], names: Mapping[str, str]) -> Call:
    """Takes the call's result out of `results`, and adds its id to `ids`."""
    result = _UNANSWERED
    for position, candidate in enumerate(results):
        if candidate.call_id == call.id:
            result = results.pop(position)
            break
    call_id = call.id
    while call_id in ids or not _ID.fullmatch(call_id):
        call_id = f"c{checksum(f'{len(ids)} {call_id}')}"
    ids.add(call_id)
    text, media = _text(result), []
    if result.media:
        parts = _parts(result)
        text = "\n".join(part for part in parts if isinstance(part, str))
        media = [part for part in parts if isinstance(part, Media)]
    arguments, parsed = _arguments(call.arguments)
    text = "(no text)" if blank(text) else text
    name = names.get(call.name) or portable_name(call.name)
    return Call(call_id, name, arguments, parsed, text, media, result.failed)


def _arguments(text: str) -> tuple[str, dict[str, Any]]:
    if blank(text):
        return "{}", {}
    text = clean(text)
    try:
        parsed = from_json(text, allow_inf_nan=False)
        # A number such as 1e999 parses, but cannot be written again.
        if b"Infinity" in to_json(parsed):
            json.dumps(parsed, allow_nan=False)
        if isinstance(parsed, dict):
            return text, parsed
    except ValueError:
        pass
    wrapped = {"invalid_arguments": text}
    return to_text(wrapped), wrapped
