"""Gathers what a function, a tool or a hook is told about its step."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

from handloom.agents.environment import Environment
from handloom.core.patterns.rules import leading_to
from handloom.core.tasks import parent_path
from handloom.models import Prompt
from handloom.redaction import redact_known, redact_short
from handloom.user_code.context import Context, Failure, OwnCopies, own_copy
from handloom.user_code.memory import Memory
from handloom_contracts.messages import Message

MEMORY_LABEL = "handloom.memory"
"""A thread on which this label is `private` keeps its writes to itself."""
_NO_MEMORY = Memory()


async def context_of(env: Environment, key: str | None = None) -> Context:
    task, team, thread = env.task, env.team, env.thread
    goal = await env.load(goal) if (goal := task.start.goal).blob else goal
    messages: Sequence[Message] = [goal]
    results, failures, updates = [], [], {}
    if team and not task.start.assignment.private:
        conversation = team.progress.conversation
        messages = conversation.messages
        if conversation.has_blobs:
            messages = await env.load_all(team.path, messages)
        for turn in leading_to(team, task.spec.name):
            if failure := turn.failure:
                failures.append(Failure(turn.member or "", failure.reason, failure.detail))
            elif said := turn.message:
                results.append(own_copy(await env.load(said) if said.blob else said))
    if env.run.nested_team and team is env.run.root:
        team = env.run.nested_team
    # A member from another app sees the conversation, and not its caller's state.
    team = team if team and team.start.app == task.start.app else None
    for name, each in team.progress.state.items() if team else ():
        has_blobs = any(update.blob for update in each)
        field_name = f"{parent_path(env.path)} {name}"
        updates[name] = await env.load_all(field_name, each) if has_blobs else each
    return Context(
        task=goal.content,
        input=goal.text if goal.data is None else deepcopy(goal.data),
        brief=own_copy(goal),
        messages=OwnCopies(messages),
        results=results,
        failures=failures,
        config=deepcopy(config) if (config := env.run.request.data.config) else {},
        idempotency_key=key or task.start.key,
        thread_id=env.thread_id,
        run_id=env.run_id,
        agent=task.spec.name,
        namespace=task.start.namespace,
        user=thread.owner,
        labels=dict(thread.labels),
        memory=_memory(env, thread.owner, key) if thread.owner else _NO_MEMORY,
        secrets=env.secrets,
        resources=env.app.resources.values,
        outlet=env.outlet,
        updates=updates,
        unmerged=[await env.load(each) for each in team.progress.unmerged] if team else [],
        state_type=env.app.state_type(team.spec.name) if team and team.spec.state else None,
    )


def without_secrets(prompt: Prompt) -> Prompt:
    """Instructions and hooks can read `ctx.secrets`, and what they write has not been stored."""
    messages = [
        each
        if (text := redact_known(each.text)) == each.text
        else each.model_copy(update={"text": text})
        for each in prompt.messages
    ]
    return replace(prompt, system=redact_short(redact_known(prompt.system)), messages=messages)


def _memory(env: Environment, user: str, call_key: str | None) -> Memory:
    task, fork = env.task, env.thread.fork
    call = task.calls.get(call_key or "")
    # In a fork that asks first, only a call that was approved there changes the real memory.
    approved = call and call.approval and call.approval.position > fork.position
    private = (fork.ask_first and not approved) or env.thread.labels.get(MEMORY_LABEL) == "private"
    # An agent's hooks run anew after each message of its step, and each time counts.
    scope = call_key or f"{task.start.key} {len(task.steps)}"
    return Memory(partial(env.memory, user, private=private), scope, env.memory_writes[scope])
