"""What a function, a tool or a hook is told about its step."""

from collections.abc import Sequence
from copy import deepcopy

from handloom.core.tasks import parent_path
from handloom.core.teams.rules import leading_to
from handloom.teams.step import Step
from handloom.user_code.context import Context, Failure
from handloom_contracts.messages import Message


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
