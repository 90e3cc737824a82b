"""The effect journal: how a step's calls are announced, answered and resolved."""

from datetime import timedelta
from typing import cast

from handloom.core import budgets
from handloom.core.tasks import Call, NodeTask, key_of
from handloom.core.thread import Run
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message


def close_model_call(run: Run, event: Event[facts.Fact]) -> Run:
    """If the event is the outcome of a model call, closes that call and charges its usage."""
    fact = event.data
    if not isinstance(fact, facts.Metered) or fact.usage is None:
        return run
    node = run.node(event.task)
    assert node.model_call, f"{event.task} has no model call open"
    run = budgets.charge(run, node.path, budgets.correction(node.model_call.data, fact.usage))
    usage = node.usage + fact.usage if node.usage else fact.usage
    return run.put(node._replace(model_call=None, model=node.model_call.data.model, usage=usage))


def record(run: Run, event: Event[facts.Fact]) -> Run:
    run = close_model_call(run, event)
    node = run.node(event.task)
    if event.attempt and isinstance(event.data, facts.Journal):
        node = node._replace(attempt=event.attempt, worker=event.worker, written=event.position)
    if price := budgets.price_of(event.data):
        run = budgets.charge(run, node.path, price)
    return run.put(_record(node, event))


def _record(node: NodeTask, event: Event[facts.Fact]) -> NodeTask:
    match fact := event.data:
        case facts.ModelStarted():
            return node._replace(model_call=cast("Event[facts.ModelStarted]", event))
        case facts.ModelReplied():
            return _replied(node, fact, event.id)
        case facts.ModelFailed():
            return node._replace(model_failures=(*node.model_failures, fact))
        case facts.Compacted():
            return node._replace(summary=fact, model_failures=())
        case facts.ToolStarted():
            call = node.calls[fact.call]._replace(asked=None, answer=None, in_doubt=False)
            return _with(node, call._replace(running=True, started=event.time))
        case facts.ToolFinished():
            call = node.calls[fact.call]
            # Once a halted task is due, only `decide` closes its calls.
            cut_short = call.returned.failure if call.returned else node.halt and node.due
            unfinished = call if cut_short else None
            return _with(
                node, call._replace(running=False, result=fact.message, unfinished=unfinished)
            )
        case facts.Delegated():
            return _with(node, node.calls[fact.call]._replace(delegated=fact, started=event.time))
        case facts.Asked():
            call = node.calls.get(fact.call) or Call(fact.call)
            if fact.kind == "outcome_unknown":
                call = call._replace(in_doubt=False)
            asked = cast("Event[facts.Asked]", event)
            return _with(node, call._replace(running=False, asked=asked, answer=None))
        case facts.Answered():
            [call] = [c for c in node.calls.values() if request_id(c) == fact.request]
            edit = fact.message if fact.decision == "approve" else None
            return _with(node, call._replace(answer=fact, edit=edit or call.edit))
        case facts.Suspended():
            alarm = event.time + timedelta(seconds=fact.seconds) if fact.seconds else None
            return node._replace(suspended=True, alarm=alarm, model_call=None, suspicions=0)
        case facts.Suspected():
            return node._replace(suspicions=node.suspicions + 1)
    raise AssertionError(f"{fact.type} is not part of a step")


def request_id(call: Call) -> str | None:
    return call.request.data.request if call.request else None


def _replied(node: NodeTask, fact: facts.ModelReplied, event_id: str) -> NodeTask:
    steps = [fact.message]
    if fact.feedback:
        steps.append(Message(role="user", text=fact.feedback, agent=node.spec.name))
    # Providers reuse call ids, so a call is known by the event that holds it.
    calls = [Call(key_of(event_id, call.id), call.id, call.name) for call in fact.message.calls]
    by_key = {call.key: call for call in calls}
    return node._replace(
        steps=node.steps.plus(steps),
        calls=by_key,
        replies=node.replies + 1,
        refusals=node.refusals + bool(fact.feedback),
        suspicions=0,
        model_failures=(),
    )


def _with(node: NodeTask, call: Call) -> NodeTask:
    """Results join the agent's steps together, in the order of their calls."""
    calls = {**node.calls, call.key: call}
    results = [call.result for call in calls.values() if call.result]
    if len(results) < len(calls):
        return node._replace(calls=calls)
    return node._replace(calls={}, last_calls=tuple(calls.values()), steps=node.steps.plus(results))
