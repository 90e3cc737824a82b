"""Turns proposals into the events to append: each proposal's own, then all that it makes owed.

When the first thing owed is a node's assignment, it rides on the event before it as `next`.
That is why a hop is one append, and why no second write can be lost.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

from handloom.core import fold
from handloom.core.decide import decide, overdue
from handloom.core.inputs import ownership
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, key_of, parent_path
from handloom.core.thread import Proposal, Thread
from handloom_contracts import facts, subjects
from handloom_contracts.events import FORMAT, TYPE_PREFIX, Event, event_class
from handloom_contracts.facts import Fact


class Draft(NamedTuple):
    event: Event[Fact]
    before: Thread
    after: Thread


class Stamp(NamedTuple):
    """What an event takes from its writer, since the core has no clock or ids of its own."""

    thread: str
    source: str
    now: datetime
    new_id: Callable[[], str]


def draft(
    thread: Thread, proposal: Proposal, stamp: Stamp, event_id: str | None = None
) -> tuple[Draft, list[Proposal]]:
    """The proposal's event, and what is owed next."""
    attributes = _attributes(thread, proposal, stamp, event_id or stamp.new_id())
    event = _event(thread, attributes, proposal.fact)
    after = fold.evolve(thread, event)
    owed = decide(after)
    first = owed[0].fact if owed else None
    if isinstance(first, facts.Assigned) and not event.to:
        # The first event only served to learn who is next. This one, which says so, is appended.
        event = _event(after, attributes, proposal.fact.model_copy(update={"next": first.next}))
        after = fold.follow(after, event)
        owed = owed[1:] or decide(after)
    return Draft(event, thread, after), owed


def draft_owed(thread: Thread, stamp: Stamp, owed: list[Proposal] | None = None) -> Iterator[Draft]:
    """The events owed, until none are."""
    owed = decide(thread) if owed is None else owed
    while owed := owed or overdue(thread, stamp.now):
        # A run with something overdue is not at rest, and must not be shown as waiting.
        if isinstance(owed[0].fact, facts.RunPaused):
            owed = overdue(thread, stamp.now) or owed
        *independent, last = owed
        for proposal in independent:
            attributes = _attributes(thread, proposal, stamp, stamp.new_id())
            event = _event(thread, attributes, proposal.fact)
            before, thread = thread, fold.evolve(thread, event)
            yield Draft(event, before, thread)
        step, owed = draft(thread, last, stamp)
        thread = step.after
        yield step


def app_in_charge(thread: Thread) -> str | None:
    """The app whose workers take the thread further, if anything in it can go on."""
    requests = (
        *([thread.run.request] if thread.run else ()),
        *thread.queue,
        *(pending.run_request for pending in thread.pending.values()),
        *([thread.retryable.request] if thread.retryable else ()),
    )
    return requests[0].data.app if requests else None


def _event(thread: Thread, attributes: dict[str, Any], fact: Fact) -> Event[Fact]:
    to_release = None
    to = _control(thread, attributes, fact) if isinstance(fact, facts.Input) else None
    if fact.next and thread.run:
        app = _app_of(thread.run, fact.next)
        to, release = subjects.address(app, fact.next.member), thread.run.releases.get(app)
        to_release = None if release == attributes["release"] else release
    return event_class(fact.type)(**attributes, to=to, torelease=to_release, data=fact)


def _control(thread: Thread, attributes: dict[str, Any], fact: facts.Input) -> str:
    """An input goes to the app that it concerns, so that no other app's backlog delays it."""
    if isinstance(fact, facts.RunRequested | facts.Adopted):
        return subjects.control_address(fact.app)
    app = attributes["app"] or app_in_charge(thread)
    return subjects.control_address(app) if app else subjects.CONTROL


def _app_of(run: Run, order: facts.Assignment) -> str:
    parent = run.task(parent_path(order.task))
    member = parent.spec.children.get(order.member)
    return (member and member.app) or parent.start.app


def _attributes(thread: Thread, proposal: Proposal, stamp: Stamp, event_id: str) -> dict[str, Any]:
    """All of the event but its fact and its address."""
    fact, task = proposal.fact, thread.task(proposal.run, proposal.task)
    node = task if isinstance(task, NodeTask) else None
    journalled = isinstance(fact, facts.Journal)
    if isinstance(fact, facts.RunRequested):
        thread = ownership.claimed(thread, fact)
    elif isinstance(fact, facts.Erased):
        thread = Thread(position=thread.position)
    app, release = task.start.app if task else None, None
    if run := thread.run:
        if app and node and isinstance(fact, facts.Metered | facts.ToolStarted | facts.Asked):
            release = run.releases.get(app)
        app = None if app == run.request.data.app else app
    return {
        "specversion": "1.0",
        "id": event_id,
        "source": stamp.source,
        "type": TYPE_PREFIX + fact.type,
        "time": stamp.now,
        "format": FORMAT,
        "thread": stamp.thread,
        "position": thread.position + 1,
        "run": proposal.run,
        "taskpath": proposal.task,
        "namespace": task.start.namespace if task else _new_namespace(thread, proposal),
        "agent": node.spec.name if node else None,
        "model": _model(fact, node),
        "app": app,
        "release": release,
        "user": thread.owner,
        "labels": _query(*thread.labels.items()) if thread.labels else None,
        "attempt": proposal.attempt if journalled else None,
        "worker": proposal.worker if journalled else None,
        "traceparent": _traceparent(thread, proposal, task, event_id),
    }


@lru_cache(maxsize=1024)
def _query(*labels: tuple[str, str]) -> str:
    return urlencode(labels)


def _new_namespace(thread: Thread, proposal: Proposal) -> str:
    """Of a team that this very event starts."""
    if thread.run and isinstance(proposal.fact, facts.TeamStarted):
        parent = thread.run.tasks[parent_path(proposal.task)]
        return f"{parent.start.namespace}/{proposal.fact.assignment.member}"
    return proposal.task


def _model(fact: Fact, node: NodeTask | None) -> str | None:
    if isinstance(fact, facts.ModelStarted | facts.Reported):
        return fact.model or None
    if isinstance(fact, facts.Metered) and fact.usage and node and node.model_call:
        return node.model_call.data.model
    return None


def _traceparent(
    thread: Thread, proposal: Proposal, task: Task | None, event_id: str
) -> str | None:
    """Every event of a run names the run's trace, and the span of the task that it is about."""
    if isinstance(proposal.fact, facts.RunRequested):
        return proposal.traceparent or f"00-{event_id}-{key_of(event_id)[:16]}-01"
    runs = (run.request for run in (thread.run, thread.retryable) if run)
    request = next((r for r in (*runs, *thread.queue) if r.run == proposal.run), None)
    if not request or not (caller := request.traceparent):
        return None
    key = task.start.span_id() if task else key_of(request.id)
    if isinstance(proposal.fact, facts.TeamStarted):
        key = key_of(event_id, proposal.task)
    return f"{caller[:36]}{key[:16]}{caller[-3:]}"
