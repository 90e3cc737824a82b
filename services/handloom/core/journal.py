"""What a step's own events do to its task: its model calls, its tool calls and its pauses."""

from datetime import timedelta
from typing import cast

from handloom.core import calls
from handloom.core.calls import Call
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, key_of
from handloom.core.teams import budgets
from handloom.errors import MisfitEventError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message


def close_model_call(run: Run, event: Event[facts.Fact]) -> Run:
    """If the event is the outcome of a model call, closes that call and charges its usage."""
    fact = event.data
    if (
        not isinstance(fact, facts.Metered)
        or fact.usage is None
        or isinstance(fact, facts.Reported)
    ):
        return run
    node = run.node(event.task)
    if not node.model_call:
        raise MisfitEventError(f"{event.task} has no model call open")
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
            return _replied(node, fact.message, fact.feedback, event.id)
        case facts.Called():
            return _replied(node, fact.message, None, event.id)
        case facts.Progressed():
            return node
        case facts.Reported():
            used = (
                node.usage + fact.usage if node.usage and fact.usage else fact.usage or node.usage
            )
            return node._replace(usage=used, model=fact.model or node.model)
        case facts.ModelFailed():
            return node._replace(model_failures=(*node.model_failures, fact))
        case facts.Compacted():
            return node._replace(summary=fact, model_failures=())
        case facts.Suspended():
            alarm = event.time + timedelta(seconds=fact.seconds) if fact.seconds else None
            return node._replace(suspended=True, alarm=alarm, model_call=None, suspicions=0)
        case facts.Suspected():
            return node._replace(suspicions=node.suspicions + 1)
    # Once a halted task is due, only `decide` closes its calls.
    halted = bool(node.halt and node.due)
    return with_call(node, calls.evolve(_call_of(node, fact), event, halted))


def _call_of(node: NodeTask, fact: facts.Fact) -> Call:
    match fact:
        case facts.Asked() if fact.call == node.start.key:
            return node.calls.get(fact.call) or Call(fact.call)
        case (
            facts.Asked()
            | facts.ToolStarted()
            | facts.ToolFinished()
            | facts.Delegated()
            | facts.WaitStarted()
        ):
            return node.call(fact.call)
        case facts.Answered() if call := node.asking(fact.request):
            return call
    raise MisfitEventError(f"{node.path} has no place for {fact.type}")


def _replied(node: NodeTask, message: Message, feedback: str | None, event_id: str) -> NodeTask:
    steps = [message]
    if feedback:
        steps.append(Message(role="user", text=feedback, agent=node.spec.name))
    # Providers reuse call ids, so a call is known by the event that holds it.
    made = [Call(key_of(event_id, call.id), call.id, call.name) for call in message.calls]
    return node._replace(
        steps=node.steps.plus(steps),
        calls={call.key: call for call in made},
        finished_calls=(),
        replies=node.replies + 1,
        refusals=node.refusals + bool(feedback),
        suspicions=0,
        model_failures=(),
    )


def with_call(node: NodeTask, call: Call) -> NodeTask:
    """Results join the agent's steps together, in the order of their calls."""
    now = {**node.calls, call.key: call}
    results = [each.result for each in now.values() if each.result]
    if len(results) < len(now):
        return node._replace(calls=now)
    steps = node.steps.plus(results)
    return node._replace(calls={}, finished_calls=tuple(now.values()), steps=steps)
