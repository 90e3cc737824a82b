"""Calls that wait for approval while their conversation goes on.

Such a call belongs to the thread, and outlives its run. Its answer queues a run of the agent
alone, whose step begins with that call, under its first key.
"""

from collections.abc import Iterator

from handloom.core import calls
from handloom.core.calls import Call, State
from handloom.core.run import Run
from handloom.core.tasks import TeamTask, parent_path
from handloom.core.thread import Pending, Proposal, Thread
from handloom.errors import MisfitEventError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.topology import GraphSpec, TeamSpec, rebuilt

MAX_PENDING = 100


def defer(thread: Thread, run: Run, asked: Event[facts.Asked]) -> Thread:
    task = run.node(asked.task)
    agent = rebuilt(task.spec, app=task.start.app)
    team = run.task(parent_path(asked.task))
    nested = team if isinstance(team, TeamTask) and team.spec.state else None
    pending = Pending(asked, run.request, agent, run.nested_team if team is run.root else nested)
    return thread._replace(pending={**thread.pending, asked.data.request: pending})


def answer(thread: Thread, event: Event[facts.Answered]) -> Thread:
    pending = _unanswered(thread, event.data.request)._replace(answer=event)
    return thread._replace(pending={**thread.pending, event.data.request: pending})


def withdraw(thread: Thread, event: Event[facts.Withdrawn]) -> Thread:
    _unanswered(thread, event.data.request)
    return _dropped(thread, event.data.request, "was withdrawn")


def owed_runs(thread: Thread) -> Iterator[Proposal]:
    for pending in thread.pending.values():
        if pending.answer and pending.run_id not in thread.seen:
            first = pending.run_request
            yield Proposal(
                pending.run_id, first.task, _request(pending), traceparent=first.traceparent
            )


def resume(thread: Thread, run: Run, event: Event[facts.Called]) -> Thread:
    """Puts the answered call in place of the new one that the event has just opened."""
    node, pending = run.node(event.task), thread.resumed
    if not pending or not pending.answer or len(node.calls) != 1:
        raise MisfitEventError("there is no pending call to resume")
    [made], asked = node.calls.values(), pending.asked
    in_doubt = asked.data.call in thread.fork.in_doubt
    call = Call(asked.data.call, made.id, made.name, State.AWAITING_APPROVAL, None, in_doubt, asked)
    node = node._replace(calls={call.key: calls.evolve(call, pending.answer, halted=False)})
    run = run.put(node)._replace(nested_team=pending.nested_team)
    return _without(thread, asked.data.request)._replace(run=run)


def drop_stale(thread: Thread) -> Thread:
    """Forgets an answered call whose run is over for good without having made it."""
    for request_id, pending in thread.pending.items():
        if pending.run_id in thread.seen and not thread.may_go_on(pending.run_id):
            thread = _dropped(thread, request_id, "was not made, because its run ended first")
    return thread


def _request(pending: Pending) -> facts.RunRequested:
    first, agent, asked = pending.run_request.data, pending.agent, pending.asked.data
    outermost = agent.name in first.team.names and not pending.nested_team
    shape = first.team.state if outermost else None
    team = TeamSpec(
        kind="team",
        name=first.team.name,
        pattern=GraphSpec(kind="graph", entry=(agent.name,)),
        members=(agent,),
        helpers=tuple(each for each in first.team.helpers if shape and each.name == shape.reducer),
        max_turns=1,
        state=shape,
        budget=first.team.budget,
    )
    text = f"(The pending call to {asked.tool} has its answer. Tell the user how it ended.)"
    return facts.RunRequested(
        app=first.app,
        team=team,
        message=Message(role="user", text=text),
        config=first.config,
        max_steps=first.max_steps,
        releases=first.releases,
        secrets=first.secrets,
        resumes=asked.request,
    )


def _unanswered(thread: Thread, request_id: str) -> Pending:
    if not (pending := thread.pending.get(request_id)) or pending.answer:
        raise MisfitEventError(f"request {request_id!r} is not pending")
    return pending


def _dropped(thread: Thread, request_id: str, fate: str) -> Thread:
    """The agent told the user that the call was pending, so the next run must hear otherwise."""
    tool = thread.pending[request_id].asked.data.tool
    note = Message(role="user", text=f"(The pending call to {tool} {fate}.)")
    return _without(thread, request_id)._replace(unheard=(*thread.unheard, note))


def _without(thread: Thread, request_id: str) -> Thread:
    return thread._replace(pending={k: p for k, p in thread.pending.items() if k != request_id})
