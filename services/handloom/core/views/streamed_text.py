"""Corrects streamed text, so that what a reader was shown ends up equal to what is stored."""

from collections.abc import Iterator
from typing import cast

from handloom.core.views.results import said_in
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event


class StreamedText:
    """Gives only deltas that continue the shown text, or that replace it from offset 0."""

    def __init__(self) -> None:
        self._replies: dict[str, Delta] = {}
        """For each task with a model call open, all that has been shown of its reply."""
        self._steps: set[str] = set()
        """The open steps, whose own code may stream with no model call."""
        self._unknown: set[str] = set()
        """The tasks whose text the reader may still hold from an earlier connection."""

    def skip(self, event: Event[facts.Fact]) -> None:
        """For an event that the reader had before it resumed."""
        list(self.before(event))
        if isinstance(event.data, facts.ModelStarted):
            self._unknown.add(event.task)

    def delta(self, delta: Delta) -> Iterator[Delta]:
        shown = self._replies.get(delta.task)
        if not shown and not delta.call and delta.task in self._steps:
            shown = delta.model_copy(update={"offset": 0, "text": ""})
        if shown and shown.call == delta.call and delta.offset <= len(shown.text):
            text = shown.text[: delta.offset] + delta.text
            if not shown.text.startswith(text):
                yield from self._become(shown, text)

    def before(self, event: Event[facts.Fact]) -> Iterator[Delta]:
        """The deltas that bring the shown text into line with an event."""
        fact = event.data
        if isinstance(fact, facts.Reported):
            return
        if isinstance(fact, facts.Outcome):
            self._steps.discard(event.task)
        if fact.next:
            self._steps.add(fact.next.task)
        closes = facts.Metered | facts.ModelStarted | facts.Suspended
        if isinstance(fact, closes) and (shown := self._replies.get(event.task)):
            message = said_in(fact)
            yield from self._become(shown, message.text if message else "")
            del self._replies[event.task]
        if isinstance(fact, facts.ModelStarted):
            self._replies[event.task] = Delta.of(cast("Event[facts.ModelStarted]", event), 0, "")

    def _become(self, shown: Delta, text: str) -> Iterator[Delta]:
        if text != shown.text or shown.task in self._unknown:
            self._unknown.discard(shown.task)
            self._replies[shown.task] = shown.model_copy(update={"text": text})
            offset = len(shown.text) if text.startswith(shown.text) else 0
            yield shown.model_copy(update={"offset": offset, "text": text[offset:]})
