"""A reply as it arrives, in a form that no provider owns."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from handloom.models.text import clean, clean_json
from handloom_contracts.messages import Native, ToolCall, Usage


class ListenerError(Exception):
    """Carries an exception from `on_text`, which is no fault of the model's, past the handlers."""


@dataclass(slots=True)
class Slot:
    """One piece of the reply: some text, a call, or something opaque."""

    kind: Literal["text", "call", "opaque"]
    fields: dict[str, Any]
    """The provider's own fields that must go back with it."""
    chunks: list[str] = field(default_factory=list)
    """Of the text, or of the call's arguments."""
    id: str = ""
    name: str = ""


class Reply:
    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.slots: list[Slot] = []
        self.id: str | None = None
        self.finish: str | None = None
        """The reason that the provider gave, in its own word."""
        self.detail = ""
        self.usage: Usage | None = None
        self.hour_cache_tokens = 0
        self._on_text = on_text
        self._half = ""

    def add(self, kind: Literal["text", "call", "opaque"], **fields: Any) -> Slot:
        self.slots.append(slot := Slot(kind, fields))
        return slot

    def write(self, text: str) -> None:
        """Adds to the text in the last slot, or starts a slot if that one is not text."""
        # A character can be split over two deltas as a surrogate pair.
        text, self._half = self._half + text, ""
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if text:
            self._show(clean(text))

    def flush(self) -> None:
        if self._half:
            self._show(clean(self._half))

    def _show(self, text: str) -> None:
        if not self.slots or self.slots[-1].kind != "text":
            self.add("text")
        self.slots[-1].chunks.append(text)
        if self._on_text:
            try:
                self._on_text(text)
            except Exception as error:
                raise ListenerError from error

    @property
    def text(self) -> str:
        return "".join(chunk for s in self.slots if s.kind == "text" for chunk in s.chunks)

    def calls(self, names: dict[str, str]) -> tuple[ToolCall, ...]:
        """`names` maps each tool's name as it was sent to its name as it was declared."""
        calls: dict[str, ToolCall] = {}
        for slot in self.slots:
            if slot.kind == "call":
                call_id = clean(slot.id)
                if not call_id or call_id in calls:
                    call_id = f"call_{secrets.token_hex(12)}"
                name = names.get(slot.name) or clean(slot.name)
                arguments = clean("".join(slot.chunks)) or "{}"
                calls[call_id] = ToolCall(id=call_id, name=name, arguments=arguments)
        return tuple(calls.values())

    def native(self, origin: Callable[[], str]) -> Native | None:
        """The layout and the opaque fields. Text and calls are stored once, in the message."""
        if not any(slot.fields for slot in self.slots):
            return None
        items: list[dict[str, Any]] = []
        for slot in self.slots:
            item: dict[str, Any] = {"fields": slot.fields}
            items.append(item)
            if slot.kind == "text":
                item["chars"] = sum(map(len, slot.chunks))
            elif slot.kind == "call":
                item["call"] = True
        return Native(origin=origin(), items=tuple(clean_json(items)))
