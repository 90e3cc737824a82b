"""State in, owed events out. Any worker may append them, and all would append the same."""

from collections.abc import Iterator
from datetime import datetime

from handloom.core.calls import Call
from handloom.core.inputs import background
from handloom.core.patterns import rules
from handloom.core.patterns.moves import End, Give
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, TeamTask, child_path
from handloom.core.thread import Proposal, Thread
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.facts import Assignment, Fact, Order
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec

_Owed = Iterator[tuple[str, Fact]]


def decide(thread: Thread) -> list[Proposal]:
    """The next events owed. Once they are folded, more may be."""
    if thread.copying:
        return []
    if thread.withdrawn:
        ended = facts.RunEnded(status="cancelled", reason="cancelled", detail="It never started.")
        return [Proposal(run_id, "", ended) for run_id in sorted(thread.withdrawn)]
    if thread.pending and (owed_runs := list(background.owed_runs(thread))):
        return owed_runs
    if not (run := thread.run):
        return [Proposal(r.run, r.data.team.name, facts.RunStarted()) for r in thread.queue[:1]]
    if run.cancel and not (run.root.halt and run.root.halt.fact.interrupt):
        return [Proposal(run.id, run.root.path, run.cancel)]
    if not run.due:
        idle = not run.working and not run.paused
        return [Proposal(run.id, run.root.path, facts.RunPaused())] if idle else []
    # One task at a time, outermost first, because its events may change what the others owe.
    task = run.tasks[min(run.due)]
    owed = _of_node(task) if isinstance(task, NodeTask) else _of_team(thread, run, task)
    return [Proposal(run.id, path, fact) for path, fact in owed]


def overdue(thread: Thread, now: datetime) -> list[Proposal]:
    """What is owed because time has passed: at most one event, as that may end the others."""
    if not (alarms := thread.alarms) or (first := min(alarms))[0] > now:
        return []
    time, name = first
    if not (run := thread.run) or name in thread.pending:
        asked = thread.pending[name].asked
        return [Proposal(asked.run, asked.task, _unanswered(asked))]
    return [Proposal(run.id, name, _timed_out(run.task(name), time))]


def _timed_out(task: Task, time: datetime) -> Fact:
    if isinstance(task, TeamTask):
        detail = f"Team {task.spec.name!r} ran past its deadline. Retry, or allow more seconds."
        return facts.Halted(status="failed", reason="deadline", detail=detail, interrupt=True)
    if task.alarm == time:
        return facts.Abandoned() if task.halt else _resume(task)
    call = next(call for call in task.calls.values() if call.expires == time)
    if call.request:
        return _unanswered(call.request)
    if call.wait and (signal := call.wait.data.signal):
        text = f"Timed out: no signal {signal!r} came within {call.wait.data.seconds:g} seconds."
        return tool_result(task, call, Message(role="tool", text=text, failed=True))
    return tool_result(task, call, Message(role="tool", text="The time has passed."))


def _unanswered(asked: Event[facts.Asked]) -> facts.Answered:
    reason = Message(role="user", text="Nobody answered in time.")
    return facts.Answered(
        request=asked.data.request, decision="reject", by="timeout", message=reason
    )


def steering(thread: Thread) -> facts.Steered | None:
    """The first queued message that asked to steer the run under way."""
    waiting = (r for r in thread.queue if r.data.if_busy == "steer")
    return next((facts.Steered(request=request.run) for request in waiting), None)


def _of_team(thread: Thread, run: Run, team: TeamTask) -> _Owed:
    wave = team.wave
    if team.halt:
        halted = team.halt.fact
        yield _end(team, End(halted.reason, halted.detail, halted.status))
    elif wave and wave.failed and (failure := wave.failed.failure):
        if team.open:
            detail = failure.detail
            yield team.path, facts.Halted(status="failed", reason=failure.reason, detail=detail)
        else:
            status: facts.Status = "incomplete" if wave.failed.incomplete else "failed"
            yield _end(team, End(failure.reason, failure.detail, status))
    elif run.steps > run.max_steps and (wave or not isinstance(rules.next_move(run, team), End)):
        detail = f"The run took its {run.max_steps} steps. Retry with a higher max_steps."
        halted = facts.Halted(status="incomplete", reason="max_steps", detail=detail)
        yield run.root.path, halted
    elif wave:
        room = team.spec.concurrency - team.open
        for offset, order in enumerate(wave.orders[wave.opened : wave.opened + room]):
            yield _assign(team, order, len(team.progress.results) + wave.opened + offset + 1)
    else:
        yield _between_waves(thread, run, team)


def _between_waves(thread: Thread, run: Run, team: TeamTask) -> tuple[str, Fact]:
    match move := rules.next_move(run, team):
        case End():
            return _end(team, move)
        case Give() if thread.queue and (steered := steering(thread)):
            return team.path, steered
        case Give([order], held=[]):
            return _assign(team, order, len(team.progress.results) + 1)
        case Give():
            return team.path, facts.FannedOut(orders=tuple(move.orders), held=tuple(move.held))
        case _:
            return team.path, facts.StateChanged(update=move)


def _assign(parent: Task, order: Order, number: int, call: str | None = None) -> tuple[str, Fact]:
    path = child_path(parent.path, order.member, number)
    assignment = Assignment(**vars(order), task=path, call=call)
    if isinstance(parent.spec.children[order.member], NodeSpec):
        return parent.path, facts.Assigned(next=assignment)
    return path, facts.TeamStarted(assignment=assignment)


def _end(team: TeamTask, end: End) -> tuple[str, Fact]:
    # Only a handoff's payload crosses the border of a nested team.
    message = None if end.handoff else rules.output(team)
    if message and message.native:
        message = message.model_copy(update={"native": None})
    ended = facts.TeamEnded if "/" in team.path else facts.RunEnded
    return team.path, ended(**end._asdict(), message=message, turns=team.turns)


def _of_node(node: NodeTask) -> _Owed:
    calls = [call for call in node.calls.values() if not call.result]
    if node.halt:
        halted = node.halt.fact
        yield from ((node.path, _close(node, call, halted.reason)) for call in calls if call.id)
        yield node.path, facts.Failed(reason=halted.reason, detail=halted.detail)
    elif due := [call for call in calls if call.due]:
        number = node.children
        for call in due:
            if call.returned or call.signal:
                yield node.path, _close(node, call, "")
            elif call.delegation:
                number += 1
                order = Order(member=call.delegation.member, private=True)
                yield _assign(node, order, number, call.key)
    else:
        yield node.path, _resume(node)


def _resume(node: NodeTask) -> facts.Assigned:
    return facts.Assigned(next=Assignment(member=node.spec.name, task=node.path))


def _close(node: NodeTask, call: Call, reason: str) -> facts.ToolFinished:
    """The result of a call that no worker will report: from a delegate, a signal or a halt."""
    turn = call.returned
    if turn and turn.failure and turn.incomplete:
        text = f"{turn.member} did not finish ({turn.failure.reason}): {turn.failure.detail}"
        if so_far := turn.message and turn.message.content:
            text += f"\nIts output so far: {so_far}"
    elif turn and turn.failure:
        text = f"{turn.member} failed ({turn.failure.reason}): {turn.failure.detail}"
    elif turn and turn.handoff:
        text = f"{turn.member} tried to hand off, which a member called as a tool cannot do."
    elif turn or call.signal:
        arrived = f"The signal {call.signal.name!r} arrived." if call.signal else ""
        source = turn or call.signal
        said = (source and source.message) or Message(role="tool", text=arrived)
        parts = ("text", "data", "media", "files", "blob")
        answer = Message(role="tool", **{name: getattr(said, name) for name in parts})
        return tool_result(node, call, answer)
    elif call.started or call.may_have_run:
        text = f"The call was cut off ({reason}). Whether it took effect is unknown."
    else:
        text = f"The call was not made ({reason})."
    return tool_result(node, call, Message(role="tool", text=text, failed=True))


def tool_result(node: NodeTask, call: Call, message: Message) -> facts.ToolFinished:
    where = {"agent": node.spec.name, "namespace": node.start.namespace}
    message = message.model_copy(update={"role": "tool", "call_id": call.id, **where})
    return facts.ToolFinished(call=call.key, tool=call.name, message=message)
