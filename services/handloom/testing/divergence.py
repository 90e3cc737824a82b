"""Where today's code parts from a recorded thread, in words."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from handloom.models import Prompt
from handloom.redaction import redact_json
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Fact, ModelReplied, Outcome

# What differs from one run of the same code to the next.
_INCIDENTAL: Any = {
    **dict.fromkeys(
        (
            "usage",
            "reserve",
            "request",
            "parameters",
            "fingerprint",
            "forked_from",
            "prompt",
            "parts",
        ),
        True,
    ),
    "message": {"native"},
}
_SHOWN = 160


class DivergenceError(AssertionError):
    """Today's code would not have written the event at `position`."""

    def __init__(self, event: Event[Fact], difference: str) -> None:
        self.position, self.task, self.difference = event.position, event.task, difference
        super().__init__(
            f"Thread {event.thread!r} diverges at position {event.position}, in {event.task}: "
            f"{difference}."
        )


def compare(event: Event[Fact], recorded: Fact, today: Fact | None, routing: bool = False) -> None:
    """Raises unless they say the same. Who acts next counts only with `routing`."""
    if type(today) is not type(recorded) or today is None:
        now = f"{today.type} {_clipped(_said(today, True))}" if today else "nothing"
        then = f"{recorded.type} {_clipped(_said(recorded, routing))}"
        raise DivergenceError(event, f"the log has {then}, and today's code gives {now}")
    if event.format == 1:
        recorded = _as_format_2(recorded, today)
    for field, old, new in _differences("", _said(recorded, routing), _said(today, routing)):
        then, now = _excerpts(old, new)
        raise DivergenceError(
            event, f"{recorded.type}{field} is {then} in the log, and {now} with today's code"
        )


def compare_prompts(event: Event[Fact], recorded: Prompt, today: Prompt) -> None:
    for field, old, new in _differences("", _worded(recorded), _worded(today)):
        then, now = _excerpts(old, new)
        raise DivergenceError(
            event,
            f"the prompt has changed: {field[1:]} is {then} in the log, and {now} with today's "
            "code. If that is meant, replay with changed prompts allowed",
        )


def _worded(prompt: Prompt) -> dict[str, Any]:
    return {
        "instructions": prompt.system,
        "tools": {tool.name: to_jsonable_python(tool) for tool in prompt.tools},
        "output": to_jsonable_python(prompt.output),
        "messages": [message.model_dump(exclude_defaults=True) for message in prompt.messages],
    }


def _excerpts(old: Any, new: Any) -> tuple[str, str]:
    """Long values are shown from just before where they part."""
    pairs = zip_longest(to_json(old).decode(), to_json(new).decode())
    start = max(0, next((at for at, (a, b) in enumerate(pairs) if a != b), 0) - _SHOWN // 2)
    return _clipped(old, start), _clipped(new, start)


def _as_format_2(recorded: Fact, today: Fact) -> Fact:
    """Format 1 did not say who is asked or what a user is shown, and it kept refused replies."""
    if isinstance(recorded, Outcome) and isinstance(today, Outcome) and today.message:
        shown = {"user_text": today.message.user_text}
        message = recorded.message and recorded.message.model_copy(update=shown)
        return recorded.model_copy(update={"message": message})
    if isinstance(recorded, Asked) and isinstance(today, Asked):
        return recorded.model_copy(update={"approver": today.approver})
    if isinstance(recorded, ModelReplied) and isinstance(today, ModelReplied):
        return today if recorded.feedback and today.feedback else recorded
    return recorded


def _said(fact: Fact, routing: bool) -> Any:
    left_out = _INCIDENTAL if routing else _INCIDENTAL | {"next": True}
    cleaned = fact.model_validate_json(redact_json(fact.model_dump_json()))
    return cleaned.model_dump(mode="json", exclude=left_out, exclude_defaults=True)


def _differences(field: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{field}.{key}", old.get(key), new.get(key))
    elif old != new:
        yield field, old, new


def _clipped(value: Any, start: int = 0) -> str:
    text = to_json(value).decode()
    end = start + _SHOWN
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (len(text) > end)}"
