"""Who was doing what, and when."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from handloom_contracts import facts
from handloom_contracts.events import Event

Kind = Literal["step", "model", "tool", "wait"]


@dataclass(frozen=True, slots=True)
class Span:
    """A step, or a call or a wait within one. It is given again, with its end, when it ends."""

    id: str
    run_id: str
    place: str
    """Its node's place in the team: `brief/editing#2/writer#1` visits `brief/editing/writer`."""
    kind: Kind
    label: str
    position: int
    start: datetime
    end: datetime | None = None


class Timeline:
    def __init__(self) -> None:
        self._open: dict[str, dict[str, Span]] = {}
        """By the task's path, and then by what ends the span: a call's key, say."""

    def add(self, event: Event[facts.Fact]) -> list[Span]:
        """The spans that the event ends or begins."""
        fact, task, spans = event.data, event.task, self._end(event)
        match fact:
            case facts.ModelStarted():
                spans += self._begin(event, task, "model", "model", fact.model)
            case facts.ToolStarted():
                spans += self._begin(event, task, fact.call, "tool", fact.tool)
            case facts.Asked():
                spans += self._begin(event, task, fact.request, "wait", "Waits for a person")
        if fact.next:
            spans += self._begin(event, fact.next.task, "step", "step", "Step")
        return spans

    def _end(self, event: Event[facts.Fact]) -> list[Span]:
        spans = self._open.get(event.task, {})
        match fact := event.data:
            case facts.Outcome():
                spans = self._open.pop(event.task, {})
                keys = list(spans)
            case facts.Metered() | facts.ModelStarted() | facts.Suspended():
                keys = ["model"]
            case facts.ToolFinished() | facts.Asked():
                keys = [fact.call]
            case facts.Answered():
                keys = [fact.request]
            case _:
                keys = []
        return [replace(spans.pop(key), end=event.time) for key in keys if key in spans]

    def _begin(
        self, event: Event[facts.Fact], task: str, key: str, kind: Kind, label: str
    ) -> list[Span]:
        spans = self._open.setdefault(task, {})
        if key in spans:
            return []
        place, position = re.sub(r"#\d+", "", task), event.position
        spans[key] = Span(f"{position}.{kind}", event.run, place, kind, label, position, event.time)
        return [spans[key]]
