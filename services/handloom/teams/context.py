"""What a function, a tool or a hook is told about its step."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from handloom.core.rules import leading_to
from handloom.core.shared_state import value_of
from handloom.core.tasks import parent_path
from handloom.teams.state import StateType
from handloom.teams.step import Step
from handloom_contracts.facts import Update
from handloom_contracts.messages import Message


class Failure(NamedTuple):
    member: str
    reason: str
    detail: str


@dataclass(kw_only=True)
class Context:
    """What a function, a tool or a hook is told about its step."""

    task: str
    """The brief that this step was given, or else its team's task."""
    input: Any
    """The same as a value: a `Send`'s input, a handoff's payload or a structured task."""
    messages: Sequence[Message]
    """The team's conversation so far, earlier runs included."""
    results: Sequence[Message]
    """The replies that led to this step, in the order of their tasks: what a join merges."""
    failures: Sequence[Failure]
    """Those of them that failed, in a team that collects failures."""
    config: Mapping[str, Any]
    """What the caller gave this run."""
    idempotency_key: str
    """The same for every try of this step or tool call, and for no other."""
    thread_id: str
    run_id: str
    agent: str
    namespace: str
    updates: Mapping[str, Sequence[Update]] = field(repr=False)
    state_type: StateType | None = field(repr=False)

    @cached_property
    def state(self) -> Any:
        """A copy of the team's state, as its declared type. Return an update to change it."""
        values = {name: deepcopy(value_of(name, each)) for name, each in self.updates.items()}
        return self.state_type.build(values) if self.state_type else values


async def context_of(step: Step, key: str | None = None) -> Context:
    task, team = step.task, step.team
    goal = await step.load(task.start.goal)
    messages: Sequence[Message] = [goal]
    results, failures, updates = [], [], {}
    if team and not task.start.assignment.private:
        conversation = team.progress.conversation
        messages = conversation.messages
        if conversation.has_blobs:
            messages = await step.load_all(team.path, messages)
        for turn in leading_to(team, task.spec.name):
            if failure := turn.failure:
                failures.append(Failure(turn.member or "", failure.reason, failure.detail))
            elif turn.message:
                results.append(await step.load(turn.message))
    for name, each in team.progress.state.items() if team else ():
        has_blobs = any(update.blob for update in each)
        field_name = f"{parent_path(step.path)} {name}"
        updates[name] = await step.load_all(field_name, each) if has_blobs else each
    return Context(
        task=goal.content,
        input=deepcopy(goal.value),
        messages=messages,
        results=results,
        failures=failures,
        config=deepcopy(config) if (config := step.run.request.data.config) else {},
        idempotency_key=key or task.start.key,
        thread_id=step.thread_id,
        run_id=step.run_id,
        agent=task.spec.name,
        namespace=task.start.namespace,
        updates=updates,
        state_type=step.app.state_type(team.spec.name) if team and team.spec.state else None,
    )
