"""What the world did in a past thread: what its tools, functions and people answered to what."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from handloom.client.history.exports import Export
from handloom.core.fold import evolve
from handloom.core.patterns.rules import leading_to
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, TeamTask, parent_path
from handloom.core.thread import Thread
from handloom.testing.rehearsal import loaded
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.topology import walk

Key = tuple[str, str]
"""A tool's or a member's name, and what it was given, as JSON."""


def key_of(name: str, given: Any) -> Key:
    return name, json.dumps(given, sort_keys=True)


@dataclass
class Recording:
    requests: list[facts.RunRequested] = field(default_factory=list)
    """What the user asked, in order."""
    results: dict[Key, list[Message]] = field(default_factory=lambda: defaultdict(list))
    outcomes: dict[Key, list[facts.Outcome]] = field(default_factory=lambda: defaultdict(list))
    """A member is given its task and the replies that led to it."""
    rejections: dict[Key, str] = field(default_factory=dict)
    answers: list[tuple[str, Any]] = field(default_factory=list)
    """To questions, in order, each with the name of the node that asked."""
    answered_after: dict[Key, float] = field(default_factory=dict)
    """How many messages the user had sent when a background call was answered, if it ever was."""
    descriptions: dict[str, str] = field(default_factory=dict)


def recording_of(export: Export, team: str) -> Recording:
    """The thread as `team` met it. Another app's member counts by its outcome alone."""
    recording, thread = Recording(), Thread()
    runs, app = _runs_of(export, team)
    retries = {e.run: e.position for e in export.events if isinstance(e.data, facts.RetryRequested)}
    for event in export.events:
        fact, task = event.data, thread.task(event.run, event.task)
        if isinstance(fact, facts.RunRequested):
            if event.run in runs:
                message = loaded(export, fact.message)
                recording.requests.append(fact.model_copy(update={"message": message}))
                recording.descriptions |= {spec.name: spec.description for spec in walk(fact.team)}
        elif isinstance(fact, facts.Answered) and (pending := thread.pending.get(fact.request)):
            key = _asked_for(export, pending.asked.data)
            recording.answered_after[key] = len(recording.requests)
            if fact.decision == "reject":
                recording.rejections[key] = _said(export, fact).content
        elif thread.run and task:
            ended = isinstance(fact, facts.Outcome)
            caller = thread.task(event.run, parent_path(task.path)) if ended else None
            # An eval retries nothing, so it takes what the retry gave in place of the failure.
            undone = _is_failure(fact) and event.position < retries.get(event.run, 0)
            if (caller or task).start.app == app and not undone:
                _note(recording, export, thread.run, task, event)
        thread = evolve(thread, event)
        if isinstance(fact, facts.Asked) and fact.request in thread.pending:
            recording.answered_after.setdefault(_asked_for(export, fact), math.inf)
    return recording


def _runs_of(export: Export, team: str) -> tuple[set[str], str]:
    """The runs that the team was in, and its app. A team with a new name takes them all."""
    requests = {
        event.run: event.data
        for event in export.events
        if isinstance(event.data, facts.RunRequested) and not event.data.resumes
    }
    apps = {
        run: spec.app or request.app
        for run, request in requests.items()
        for spec in walk(request.team)
        if spec.name == team
    } or {run: request.app for run, request in requests.items()}
    return set(apps), next(iter(apps.values()), "")


def _note(recording: Recording, export: Export, run: Run, task: Task, event: Event[Any]) -> None:
    match fact := event.data:
        case facts.ToolFinished() if isinstance(task, NodeTask) and not task.halt:
            call = task.call(fact.call)
            if call.started or call.wait:
                given = _arguments(export, task, call.id) if not call.wait else {}
                recording.results[key_of(call.name, given)].append(loaded(export, fact.message))
        case facts.Answered() if isinstance(task, NodeTask) and (
            asker := task.asking(fact.request)
        ):
            said = _said(export, fact)
            if fact.decision == "reject" and asker.id:
                key = key_of(asker.name, _arguments(export, task, asker.id))
                recording.rejections[key] = said.content
            elif asker.asked and asker.asked.data.kind == "question":
                recording.answers.append((task.spec.name, said.value))
        case facts.Outcome() if "/" in task.path and not task.halt:
            outcome = _as_a_nodes(export, fact)
            recording.outcomes[key_of(task.spec.name, _input(export, run, task))].append(outcome)


def _is_failure(fact: facts.Fact) -> bool:
    unfinished = isinstance(fact, facts.TeamEnded) and fact.status != "completed"
    return unfinished or isinstance(fact, facts.Failed)


def _said(export: Export, answer: facts.Answered) -> Message:
    return loaded(export, answer.message or Message(role="user"))


def _asked_for(export: Export, asked: facts.Asked) -> Key:
    return key_of(asked.tool, loaded(export, asked.message).data)


def _arguments(export: Export, task: NodeTask, call_id: str) -> Any:
    reply = loaded(export, next(m for m in reversed(task.steps) if m.role == "assistant"))
    written = next(call.arguments for call in reply.calls if call.id == call_id)
    try:
        return from_json(written.strip() or "{}")
    except ValueError:
        return written


def _input(export: Export, run: Run, task: Task) -> list[str]:
    """The same as `ctx.task`, and the content of each of `ctx.results`."""
    given, team = [task.start.goal], run.task(parent_path(task.path))
    if isinstance(team, TeamTask) and not task.start.assignment.private:
        turns = leading_to(team, task.spec.name)
        given += [turn.message for turn in turns if turn.message and not turn.failure]
    return [loaded(export, message).content for message in given]


def _as_a_nodes(export: Export, fact: facts.Outcome) -> facts.Outcome:
    """A remote team is stood in for by one node, so its ending becomes a node's outcome."""
    message = fact.message and loaded(export, fact.message)
    update = fact.update and loaded(export, fact.update)
    if handoff := getattr(fact, "handoff", None):
        payload = handoff.payload and loaded(export, handoff.payload)
        handoff = handoff.model_copy(update={"payload": payload})
        return facts.HandedOff(message=message, update=update, handoff=handoff)
    if isinstance(fact, facts.Failed):
        return facts.Failed(reason=fact.reason, detail=fact.detail, incomplete=fact.incomplete)
    if isinstance(fact, facts.TeamEnded) and fact.status != "completed":
        incomplete = fact.status == "incomplete"
        return facts.Failed(reason=fact.reason, detail=fact.detail, incomplete=incomplete)
    return facts.Replied(message=message, update=update, stop=getattr(fact, "stop", False))
