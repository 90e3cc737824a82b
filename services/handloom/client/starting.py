"""Turns a request into the one event that starts a run."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from pydantic import ValidationError

from handloom.client.threads import checked_id
from handloom.core.guards import AlreadyRecordedError
from handloom.core.teams.limits import limited, overridden
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.packing import pack
from handloom.errors import UsageError, problems
from handloom.teams.member import Member, name_of
from handloom.user_code.values import jsonable
from handloom_contracts.facts import IfBusy, RunRequested
from handloom_contracts.messages import Media, Message
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.topology import Budget

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


class RunOptions(TypedDict, total=False):
    """See `handloom_contracts.requests.StartRequest`."""

    thread_id: str | None
    request_id: str | None
    media: Sequence[Media]
    config: Mapping[str, Any]
    if_busy: IfBusy
    budget: Budget | None
    limits: Mapping[str, int]
    max_steps: int
    traceparent: str | None
    """By default, that of the caller's current span."""


def start_request(team: str | Member, task: Any, options: RunOptions) -> StartRequest:
    config = jsonable(options.get("config") or {})
    try:
        return StartRequest.model_validate(
            {**options, "team": name_of(team), "task": jsonable(task), "config": config}
        )
    except ValidationError as error:
        raise UsageError(f"Correct the request: {problems(error)}") from None


async def submit(engine: Engine, request: StartRequest, traceparent: str | None) -> Started:
    run_id, thread_id = request.request_id, request.thread_id
    run_id = secrets.token_hex(6) if run_id is None else checked_id(run_id, "request id")
    # A repeated request must find its first thread, so a new thread is named after its request.
    thread_id = run_id if thread_id is None else checked_id(thread_id)
    message = _message(request)
    deployment = await engine.bus.registry.team(request.team)
    team = limited(deployment.team, request.limits) if request.limits else deployment.team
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
    log = engine.open(thread_id)
    fact = await pack(fact, thread_id, team, engine.bus.blobs)
    with suppress(AlreadyRecordedError):
        await log.commit(Proposal(run_id, team.name, fact, traceparent=caller), with_owed=False)
    engine.keep(log)
    return Started(thread_id=thread_id, run_id=run_id)


def _message(request: StartRequest) -> Message:
    task = request.task
    if not request.media and (task is None or (isinstance(task, str) and not task.strip())):
        raise UsageError("The task is empty. Say what the team should do.")
    if isinstance(task, str):
        return Message(role="user", text=task, media=request.media)
    return Message(role="user", data=task, media=request.media)
