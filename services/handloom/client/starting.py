"""Turns a request into the one event that starts a run."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar, cast

from handloom.bus.bus import Bus
from handloom.bus.packing import pack
from handloom.client.base import checked_id
from handloom.core.guards import AlreadyRecordedError
from handloom.core.state import Proposal
from handloom.errors import UsageError
from handloom_contracts.facts import RunRequested
from handloom_contracts.messages import Message
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.topology import Budget, NodeSpec, TeamSpec, walk

S = TypeVar("S", bound=TeamSpec | NodeSpec)

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


async def submit(bus: Bus, request: StartRequest, traceparent: str | None) -> Started:
    run_id, thread_id = request.request_id, request.thread_id
    run_id = secrets.token_hex(6) if run_id is None else checked_id(run_id, "request id")
    # A repeated request must find its first thread, so a new thread is named after its request.
    thread_id = run_id if thread_id is None else checked_id(thread_id)
    message = _message(request)
    deployment = await bus.registry.team(request.team)
    team = _limited(deployment.team, request.limits) if request.limits else deployment.team
    if request.budget:
        team = team.model_copy(update={"budget": overridden(team.budget, request.budget)})
    fact = RunRequested(
        app=deployment.app,
        team=team,
        message=message,
        config=request.config,
        max_steps=request.max_steps,
        if_busy=request.if_busy,
    )
    caller = traceparent if traceparent and _TRACEPARENT.fullmatch(traceparent) else None
    log = bus.threads.open(thread_id)
    fact = await pack(fact, thread_id, team, bus.blobs)
    with suppress(AlreadyRecordedError):
        await log.commit(Proposal(run_id, team.name, fact, traceparent=caller), settles=False)
    bus.threads.keep(log)
    return Started(thread_id=thread_id, run_id=run_id)


def overridden(budget: Budget | None, override: Budget) -> Budget:
    return (budget or Budget()).model_copy(update=override.model_dump(exclude_none=True))


def _message(request: StartRequest) -> Message:
    task = request.task
    if not request.media and (task is None or (isinstance(task, str) and not task.strip())):
        raise UsageError("The task is empty. Say what the team should do.")
    if isinstance(task, str):
        return Message(role="user", text=task, media=request.media)
    return Message(role="user", data=task, media=request.media)


def _limited(team: TeamSpec, limits: Mapping[str, int]) -> TeamSpec:
    limited = {spec.name for spec in walk(team) if spec.max_turns}
    if unknown := limits.keys() - limited:
        raise UsageError(
            f"{min(unknown)!r} has no turn limit. These do: {', '.join(sorted(limited))}."
        )

    def apply(spec: S) -> S:
        # An iteration of plan-act-reflect is two turns.
        per = 2 if isinstance(spec, TeamSpec) and spec.pattern.kind == "plan_act_reflect" else 1
        turns = (
            limits[spec.name] * per if spec.name in limits and spec.max_turns else spec.max_turns
        )
        # Built anew, because a copy would keep the old one's cached children.
        fields = {name: getattr(spec, name) for name in type(spec).model_fields}
        for name in fields.keys() & {"members", "helpers"}:
            fields[name] = tuple(map(apply, fields[name]))
        return cast("S", spec.model_validate(fields | {"max_turns": turns}))

    return apply(team)
