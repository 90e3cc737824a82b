"""One request to a person, with the task that led to it and how it ended."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message

Ending = Literal[facts.Decision, "withdrawn", "lapsed"]
"""A request lapses when it expires, or its run ends."""


class RequestHistory(NamedTuple):
    position: int
    audience: str
    task: Message | None
    """The user's last message that its run had."""
    ending: Ending = "lapsed"
    """`lapsed` also stands for a request that is still open, which only the fold can tell."""
    by: str = ""
    said: Message | None = None
    """An approval's edited arguments, a rejection's reason, or a reply."""


def history_of(events: Sequence[Event[facts.Fact]], request_id: str) -> RequestHistory | None:
    tasks: dict[str, Message] = {}
    found = None
    for event in events:
        match fact := event.data:
            case facts.RunRequested(resumes=None):
                tasks[event.run] = fact.message
            case facts.Steered() if fact.request in tasks:
                tasks[event.run] = tasks[fact.request]
            case facts.Asked() if fact.request == request_id:
                found = RequestHistory(event.position, fact.audience, tasks.get(event.run))
            case facts.Answered() if found and fact.request == request_id:
                found = found._replace(ending=fact.decision, by=fact.by, said=fact.message)
            case facts.Withdrawn() if found and fact.request == request_id:
                found = found._replace(ending="withdrawn", by=fact.by)
    return found
