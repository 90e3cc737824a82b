"""Joins the pieces of streamed Chat Completions calls.

OpenAI sends a call's index with every piece, its id and name once, and its arguments in fragments.
Compatible servers leave out, repeat or reuse each of these, and some resend all arguments so far.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import pairwise

from handloom.models.response.reply import Slot


@dataclass(slots=True)
class _Call:
    slot: Slot
    index: int | None
    pieces: int = 0
    named_again: bool = False
    """Its name came again after its arguments, which may be how another call to it opens."""


class CallPieces:
    def __init__(self, new_slot: Callable[[], Slot], tools: Collection[str]) -> None:
        self._new_slot, self._tools = new_slot, tools
        self._calls: list[_Call] = []

    def add(self, index: int | None, call_id: str, name: str, arguments: str) -> Slot:
        call = self._latest(index, call_id, name)
        if call is None or self._starts_another(call, call_id, name, arguments):
            if call and call.named_again:
                name = name or call.slot.name
            self._calls.append(call := _Call(self._new_slot(), index))
        slot = call.slot
        call.pieces += 1
        call.named_again = bool(name and not arguments and _whole(slot.chunks))
        slot.id, slot.name = slot.id or call_id, self._joined(slot.name, name)
        if _opens_object(arguments) and _whole(slot.chunks):
            # The same call again, in full, or its arguments after an empty placeholder.
            if arguments.strip() != "{}":
                slot.chunks[:] = [arguments]
        elif arguments:
            slot.chunks.append(arguments)
        return slot

    def finish(self) -> None:
        for call in self._calls:
            if whole := _whole(call.slot.chunks):
                call.slot.chunks[:] = [whole]

    def _latest(self, index: int | None, call_id: str, name: str) -> _Call | None:
        """The call that a piece would continue."""
        calls = [call for call in self._calls if index is None or call.index == index]
        if not calls and not name:
            # Some servers count pieces, and not calls.
            calls = [call for call in self._calls if call_id in ("", call.slot.id)]
        same_id = [call for call in calls if call_id and call.slot.id == call_id]
        return (same_id or calls)[-1] if calls else None

    def _starts_another(self, call: _Call, call_id: str, name: str, arguments: str) -> bool:
        slot = call.slot
        if call_id and slot.id and call_id != slot.id:
            if not name:
                return bool(_whole(slot.chunks)) and (not arguments or _opens_object(arguments))
            # Some servers make up an id for each piece.
            unfinished = name == slot.name and slot.chunks and not _whole(slot.chunks)
            return not (unfinished and arguments and not _opens_object(arguments))
        if name and slot.name and name != slot.name:
            joined = self._joined(slot.name, name)
            if any(tool.startswith(joined) for tool in self._tools) and not _whole(slot.chunks):
                return False
            return bool(slot.chunks) or slot.name in self._tools or name in self._tools
        if not (_opens_object(arguments) and (earlier := _whole(slot.chunks))):
            return False
        named = bool(name) or call.named_again
        if earlier == "{}":
            return named and not slot.id and call.pieces == 1 and bool(_whole([arguments]))
        if _whole([arguments]) and json.loads(arguments) == json.loads(earlier):
            # A repeat is a second call only if no id says otherwise and each came in one piece.
            return named and not slot.id and call.pieces == 1
        return named

    def _joined(self, name: str, piece: str) -> str:
        """A name may come in fragments, or from its start each time."""
        if piece == name and name in self._tools:
            return name
        if any(tool.startswith(name + piece) for tool in self._tools):
            return name + piece
        return piece if piece.startswith(name) else name + piece


def _opens_object(arguments: str) -> bool:
    return arguments.lstrip().startswith("{")


def _whole(chunks: list[str]) -> str | None:
    """The arguments if they are complete, as fragments or as ever longer copies."""
    if not (chunks and chunks[-1].rstrip().endswith("}")):
        return None
    readings = ["".join(chunks)]
    if all(later.startswith(earlier) for earlier, later in pairwise(chunks)):
        readings.append(chunks[-1])
    for text in readings:
        try:
            json.loads(text)
        except (ValueError, RecursionError):
            continue
        return text
    return None
