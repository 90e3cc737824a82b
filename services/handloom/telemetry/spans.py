"""Which spans an event ends. Whatever was open before the event and is not after it has one."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from handloom.core.drafting import Draft
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, key_of, parent_path
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message, Usage


class Failure(NamedTuple):
    reason: str
    detail: str


class Span(NamedTuple):
    """A finished piece of work. It ends at the time of the event that it was made from."""

    kind: Literal["team", "step", "model", "tool", "wait"]
    subject: str
    """The name of the team, node, model or tool, or the kind of request."""
    id: str
    parent: str | None
    start: datetime
    attributes: dict[str, str]
    failure: Failure | None = None
    model: str | None = None
    usage: Usage | None = None
    input: Message | None = None
    output: Message | None = None
    call_id: str = ""
    """For a model call, the id of the event that announced it."""


_LOST = Failure("lost", "No outcome was recorded for this call.")


def request_of(draft: Draft) -> Event[facts.RunRequested]:
    run, before = draft.event.run, draft.before
    if before.run and before.run.id == run:
        return before.run.request
    return next(request for request in before.queue if request.run == run)


def has_caller(request: Event[facts.RunRequested]) -> bool:
    """Whether the run joined a trace, instead of starting one."""
    return (request.traceparent or "")[3:35] != request.id


def ended_by(draft: Draft) -> Iterator[Span]:
    event, before, after = draft
    fact, run = event.data, before.run
    task = before.task(event.run, event.task)
    if not run or not task:
        if isinstance(fact, facts.RunEnded):
            yield _never_started(request_of(draft), fact)
        return
    if isinstance(task, NodeTask) and (task.model_call or task.calls):
        later = after.task(event.run, event.task)
        later = later if isinstance(later, NodeTask) else None
        yield from _model_call(task, later, fact)
        yield from _waits(task, later, fact)
        yield from _tool_calls(task, later, event)
    if isinstance(fact, facts.TeamEnded):
        yield _team(run, task, fact)
    elif isinstance(fact, facts.Outcome) and isinstance(task, NodeTask):
        yield _step(run, task, event, fact)


def _parent(run: Run, task: Task) -> str | None:
    if above := parent_path(task.path):
        return run.tasks[above].start.span_id(task.start.assignment.call)
    # A retry or a fork hangs beneath the run that it continues.
    return task.start.key[:16] if task.start.reopened else _caller(run.request)


def _caller(request: Event[facts.RunRequested]) -> str | None:
    return request.traceparent[36:52] if request.traceparent and has_caller(request) else None


def _ending(fact: facts.TeamEnded) -> dict[str, str]:
    return {"handloom.status": fact.status, "handloom.stop_reason": fact.reason}


def _never_started(request: Event[facts.RunRequested], fact: facts.RunEnded) -> Span:
    team, span_id = request.data.team.name, key_of(request.id)[:16]
    return Span("team", team, span_id, _caller(request), request.time, _ending(fact))


def _team(run: Run, task: Task, fact: facts.TeamEnded) -> Span:
    start = task.start
    return Span(
        "team",
        task.spec.name,
        start.span_id(),
        _parent(run, task),
        start.reopened or start.time,
        _ending(fact),
        failure=Failure(fact.reason, fact.detail) if fact.status == "failed" else None,
        input=start.goal,
        output=fact.message,
    )


def _step(run: Run, node: NodeTask, event: Event[facts.Fact], fact: facts.Outcome) -> Span:
    start, usage = node.start, node.usage
    if fact.usage:
        usage = usage + fact.usage if usage else fact.usage
    return Span(
        "step",
        node.spec.name,
        start.span_id(),
        _parent(run, node),
        start.reopened or start.time,
        {"handloom.outcome": fact.type},
        failure=_blame(node, fact) if isinstance(fact, facts.Failed) else None,
        model=event.model or node.model,
        usage=usage,
        input=start.goal,
        output=fact.message,
    )


def _blame(node: NodeTask, cause: Failure | facts.Failed | facts.ModelFailed) -> Failure | None:
    """Work that was cancelled, or cut short at a limit, did not fail."""
    if node.halt and node.halt.fact.status != "failed":
        return None
    return Failure(cause.reason, cause.detail)


def _model_call(node: NodeTask, later: NodeTask | None, fact: facts.Fact) -> Iterator[Span]:
    call = node.model_call
    if not call or (later and later.model_call and later.model_call.id == call.id):
        return
    usage = fact.usage if isinstance(fact, facts.Metered) else None
    if isinstance(fact, facts.Failed | facts.ModelFailed):
        failure = _blame(node, fact)
    else:
        failure = None if usage else _blame(node, _LOST)
    yield Span(
        "model",
        call.data.model,
        node.start.span_id(call.id),
        node.start.span_id(),
        call.time,
        {"gen_ai.provider.name": call.data.provider},
        failure=failure,
        model=call.data.model,
        usage=usage,
        output=getattr(fact, "message", None),
        call_id=call.id,
    )


def _waits(node: NodeTask, later: NodeTask | None, fact: facts.Fact) -> Iterator[Span]:
    for key, call in node.calls.items():
        asked = call.request
        if not asked or (later and key in later.calls and later.calls[key].request == asked):
            continue
        answer = fact if isinstance(fact, facts.Answered) else None
        yield Span(
            "wait",
            asked.data.kind,
            node.start.span_id(asked.id),
            node.start.span_id(),
            asked.time,
            {
                "handloom.request": asked.data.request,
                "handloom.decision": answer.decision if answer else "unanswered",
            },
            input=asked.data.message,
            output=answer.message if answer else None,
        )


def _tool_calls(node: NodeTask, later: NodeTask | None, event: Event[facts.Fact]) -> Iterator[Span]:
    if isinstance(fact := event.data, facts.ToolFinished):
        calls, result = [node.calls[fact.call]], fact.message
    elif not later:
        calls, result = [c for c in node.calls.values() if c.started and not c.result], None
    else:
        return
    # A tool's error is its result, which is content, so it stays out of the status.
    cause = Failure("tool_error", "The call's result is an error.") if result else _LOST
    for call in calls:
        yield Span(
            "tool",
            call.name,
            node.start.span_id(call.key),
            node.start.span_id(),
            call.started or event.time,
            {"gen_ai.tool.call.id": call.id},
            failure=_blame(node, cause) if not result or result.failed else None,
            output=result,
        )
