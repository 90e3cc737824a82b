"""Who was doing what, and when."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from handloom_contracts import facts
from handloom_contracts.events import Event

Kind = Literal["step", "model", "tool", "wait"]

_VISIT = re.compile(r"#\d+")


@dataclass(slots=True)
class Span:
    """A step, or a call or a wait within one. Its times are those of the events at its ends."""

    id: str
    run_id: str
    place: str
    """Its node's place in the team: `brief/editing#2/writer#1` visits `brief/editing/writer`."""
    kind: Kind
    label: str


class Timeline:
    def __init__(self) -> None:
        self._open: dict[str, dict[str, str]] = {}
        """Spans' ids, by the task's path and then by what ends the span, such as a call's key."""

    def end(self, event: Event[facts.Fact]) -> list[str]:
        """The ids of the spans that the event ends. Call this before `begin`."""
        match fact := event.data:
            case facts.Outcome():
                return list(self._open.pop(event.task, {}).values())
            case facts.Reported():
                return []
            case facts.Metered() | facts.ModelStarted() | facts.Suspended():
                key = "model"
            case facts.ToolFinished() | facts.Asked():
                key = fact.call
            case facts.Answered():
                key = fact.request
            case _:
                return []
        spans = self._open.get(event.task, {})
        return [spans.pop(key)] if key in spans else []

    def begin(self, event: Event[facts.Fact]) -> list[Span]:
        """The spans that the event begins."""
        fact: Any = event.data
        kind, task = type(fact), event.task
        spans = self._span(event, fact.next.task, "step", "step", "Step") if fact.next else []
        if kind is facts.ModelStarted:
            spans += self._span(event, task, "model", "model", fact.model)
        elif kind is facts.ToolStarted:
            spans += self._span(event, task, fact.call, "tool", fact.tool)
        elif kind is facts.Asked and not fact.background:
            spans += self._span(event, task, fact.request, "wait", "Waits for a person")
        elif kind is facts.WaitStarted:
            label = f"Waits for {fact.signal}" if fact.signal else "Sleeps"
            spans += self._span(event, task, fact.call, "wait", label)
        return spans

    def _span(
        self, event: Event[facts.Fact], task: str, key: str, kind: Kind, label: str
    ) -> list[Span]:
        spans = self._open.setdefault(task, {})
        if key in spans:
            return []
        spans[key] = f"{event.position}.{kind}"
        return [Span(spans[key], event.run, _VISIT.sub("", task), kind, label)]
