"""A reply as it arrives, in a form that no provider owns."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from handloom.models.response.answer import AnswerFilter
from handloom.models.text import clean, clean_json
from handloom_contracts.messages import Native, ToolCall, Usage

SlotKind = Literal["text", "added", "call", "opaque"]
"""Added text is Handloom's own, such as a list of sources. It is never sent back."""
_TEXT = ("text", "added")
TARIFF_KEYS = ("service_tier", "speed")


class ListenerError(Exception):
    """Carries an exception from `on_text`, which is no fault of the model's, past the handlers."""


@dataclass(slots=True)
class Slot:
    """One piece of the reply: some text, a call, or something opaque."""

    kind: SlotKind
    fields: dict[str, Any]
    """The provider's own fields that must go back with it."""
    chunks: list[str] = field(default_factory=list)
    """Of the text, or of the call's arguments."""
    id: str = ""
    name: str = ""


class Charge(NamedTuple):
    """Usage that is billed at one rate. A provider may run several steps within one call."""

    usage: Usage
    hour_cache_tokens: int = 0
    """The cache writes that last an hour."""
    web_searches: int = 0
    model: str | None = None
    """The model that ran, if it was not the one that was asked."""


class Reply:
    """What an adapter fills as it reads the response."""

    def __init__(self, on_text: Callable[[str], None] | None, answer: AnswerFilter) -> None:
        self.slots: list[Slot] = []
        self.id: str | None = None
        self.finish: str | None = None
        """The reason that the provider gave, in its own word."""
        self.detail = ""
        self.paused = False
        self.usage: Usage | None = None
        self.charges: list[Charge] = []
        """`usage` in parts, where tokens alone do not give its price."""
        self.tariff: dict[str, str] = {}
        """The speed or service tier that the provider says it used."""
        self.cost: float | None = None
        """US dollars, if the provider says what it charged."""
        self.reasoning = ""
        """What the model wrote before its answer, inside its text."""
        self.answer = answer
        self._on_text = on_text
        self._half = ""
        self._sources: dict[str, str] = {}

    def add(self, kind: SlotKind, **fields: Any) -> Slot:
        self.slots.append(slot := Slot(kind, fields))
        return slot

    def call(self, name: str, arguments: str, call_id: str = "") -> Slot:
        """Adds a tool call, with its arguments as JSON text."""
        self.slots.append(slot := Slot("call", {}, [arguments], call_id, name))
        return slot

    def write(self, text: str) -> None:
        """Adds to the text in the last slot, or starts a slot if that one is not text."""
        # A character can be split over two deltas as a surrogate pair.
        text, self._half = self._half + text, ""
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if text:
            self._append("text", clean(text))

    def paragraph(self) -> None:
        """Keeps the next text from running into the sentence before it."""
        if self.text[-1:].strip():
            self._append("added", "\n\n")

    def cite(self, url: str | None, title: str | None) -> None:
        if url or title:
            label = " ".join(clean(title or "").split())
            self._sources.setdefault(clean(url or label), label if url else "")

    def read_tariff(self, fields: dict[str, Any]) -> None:
        self.tariff.update((key, fields[key]) for key in TARIFF_KEYS if fields.get(key))

    def close(self, *, list_sources: bool) -> None:
        """Leaves only the answer in the text, and shows whatever of it was held back."""
        if self._half:
            self._append("text", clean(self._half))
        text = self.text
        start, end, written, unshown = self.answer.finish(text)
        self.reasoning = text[:start]
        if (start, end) != (0, len(text)):
            self._keep_text(start, end)
        # A server that parsed the calls may leave their text in as well.
        if not any(slot.kind == "call" for slot in self.slots):
            for name, arguments in written:
                self.call(name, arguments)
        self._show(unshown)
        missing = [
            f"- {label}: {url}" if label else f"- {url}"
            for url, label in self._sources.items()
            if url not in text
        ]
        if list_sources and missing:
            self.add("added").chunks.append(sources := "\n".join(["\n\nSources:", *missing]))
            self._show(sources)

    def _append(self, kind: SlotKind, text: str) -> None:
        if not self.slots or self.slots[-1].kind != kind:
            self.add(kind)
        self.slots[-1].chunks.append(text)
        self._show(self.answer.feed(text))

    def _keep_text(self, start: int, end: int) -> None:
        for slot in self.slots:
            if slot.kind in _TEXT:
                text = "".join(slot.chunks)
                slot.chunks[:] = [text[max(start, 0) : max(end, 0)]]
                start, end = start - len(text), end - len(text)
                if slot.chunks != [text]:
                    # A signature holds only for the text as it was.
                    slot.fields.pop("thoughtSignature", None)

    def _show(self, text: str) -> None:
        if text and self._on_text:
            try:
                self._on_text(text)
            except Exception as error:
                raise ListenerError from error

    @property
    def text(self) -> str:
        return "".join(chunk for s in self.slots if s.kind in _TEXT for chunk in s.chunks)

    @property
    def partial(self) -> str:
        """The answer so far, without reasoning."""
        if self.reasoning:
            return self.text
        return "" if self.answer.start is None else self.text[self.answer.start :]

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
        """The layout and the opaque fields. Text and calls are stored once, in the message.

        Only the items with `fields` go back to the provider.
        """
        if not (self.reasoning or self.paused or any(slot.fields for slot in self.slots)):
            return None
        items: list[dict[str, Any]] = [{"reasoning": self.reasoning}] if self.reasoning else []
        for slot in self.slots:
            item: dict[str, Any] = {} if slot.kind == "added" else {"fields": slot.fields}
            items.append(item)
            if slot.kind in _TEXT:
                item["chars"] = sum(map(len, slot.chunks))
            elif slot.kind == "call":
                item["call"] = True
        if self.paused:
            items.append({"paused": True})
        return Native(origin=origin(), items=tuple(clean_json(items)))
