"""A request to a person, as that person sees it."""

from datetime import datetime
from typing import Any

from handloom.core.calls import expiry
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class Request(Value):
    """What a person has been asked."""

    id: str
    kind: facts.RequestKind
    thread_id: str
    run_id: str
    agent: str
    namespace: str
    task: str
    """The task path of the step that asks."""
    tool: str
    arguments: dict[str, Any] | None
    question: str
    asked: datetime
    expires: datetime | None
    approver: str = facts.STAFF
    """Who may answer: `staff`, or the thread's `user`."""
    parameters: dict[str, Any] | None = None
    """For a call that can be approved, the JSON Schema that edited arguments must fit."""
    problem: str = ""
    """Why it is asked, if the cause is unusual: an edit that did not fit, for example."""
    forked_from: str | None = None
    """In a fork, its source. That thread may have made, or may yet make, the same call."""
    background: bool = False
    """Its conversation goes on meanwhile. The answer starts a new run."""


def request_of(asked: Event[facts.Asked], message: Message) -> Request:
    """`message` is the event's own, with its large values loaded."""
    fact = asked.data
    return Request(
        id=fact.request,
        kind=fact.kind,
        thread_id=asked.thread,
        run_id=asked.run,
        agent=asked.agent or "",
        namespace=asked.namespace,
        task=asked.task,
        tool=fact.tool,
        arguments=message.data if isinstance(message.data, dict) else None,
        question=message.text,
        asked=asked.time,
        expires=expiry(asked),
        approver=fact.audience,
        parameters=fact.parameters,
        problem=fact.problem,
        forked_from=fork_source(asked),
        background=bool(fact.background),
    )


def fork_source(asked: Event[facts.Asked]) -> str | None:
    """The thread that this request's thread is a fork of, if any."""
    return asked.forked_from or asked.data.forked_from


def fork_warning(source: str) -> str:
    return (
        f"This thread is a fork of {source}, which may have done this already, or may still do it."
    )
