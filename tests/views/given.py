"""Events for the examples, written out one by one. Each helper gives a fact and its envelope."""

from datetime import UTC, datetime, timedelta

from handloom_contracts import facts
from handloom_contracts.events import event_class
from handloom_contracts.messages import Message, ToolCall, Usage
from tests.projector.logs import spec

START = datetime(2030, 1, 1, tzinfo=UTC)
TEAM, CLERK = "desk", "desk/clerk#1"
ONE_CALL = Usage(model_calls=1, input_tokens=10, cost=0.5)


def log(*entries):
    """The events of thread `t`, a second apart. The event at position 3 has the id `e3`."""
    return [
        event_class(fact.type)(
            specversion="1.0",
            id=f"e{position}",
            source="test",
            type=f"handloom.{fact.type}",
            time=START + timedelta(seconds=position),
            format=2,
            thread="t",
            position=position,
            data=fact,
            **envelope,
        )
        for position, (fact, envelope) in enumerate(entries, 1)
    ]


def at(task, fact, run="r1", **envelope):
    agent = task.rpartition("/")[2].partition("#")[0]
    return fact, {"run": run, "taskpath": task, "agent": agent, **envelope}


def copied(entry, origin, ancestors=None):
    fact, envelope = entry
    return fact, envelope | {"origin": origin, "ancestors": ancestors}


def said(text="", **fields):
    return Message(role="assistant", text=text, **fields)


def requested(text="Refund me.", run="r1", team=None):
    message, team = Message(role="user", text=text), team or spec(TEAM)
    return at(TEAM, facts.RunRequested(app="app", team=team, message=message, max_steps=9), run)


def begun(run="r1"):
    return requested(run=run), at(TEAM, facts.RunStarted(), run)


def assigned(task=CLERK):
    return at(TEAM, facts.Assigned(next=facts.Assignment(member="clerk", task=task)))


def team_started(task):
    name = task.rpartition("/")[2].partition("#")[0]
    return at(task, facts.TeamStarted(assignment=facts.Assignment(member=name, task=task)))


def calling():
    return at(CLERK, facts.ModelStarted(model="m", provider="p"))


def replied(text, task=CLERK, **fields):
    return at(task, facts.Replied(message=said(text), **fields))


def wants_refund():
    call = ToolCall(id="1", name="refund", arguments='{"amount":900}')
    return at(CLERK, facts.ModelReplied(message=said(calls=(call,))))


def ask(request="q", call="key", **fields):
    fields = {"kind": "approval", "tool": "refund", "message": said(data={"amount": 900})} | fields
    return at(CLERK, facts.Asked(request=request, call=call, **fields))


def approved(request="q", arguments=None):
    message = arguments and Message(role="user", data=arguments)
    return at(CLERK, facts.Answered(request=request, decision="approve", by="ana", message=message))


def paused():
    return at(TEAM, facts.RunPaused())


def ended(status="completed", reason="done", output=None, run="r1", **fields):
    message = output and said(output)
    return at(TEAM, facts.RunEnded(status=status, reason=reason, message=message, **fields), run)
