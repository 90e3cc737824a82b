"""Turns a request into the one event that starts a run."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import aclosing, nullcontext
from hashlib import sha256
from typing import Any, TypedDict

from pydantic import ValidationError
from pydantic_core import to_json

from handloom.client.descriptions import described
from handloom.client.inspection import events
from handloom.client.remotes import resolve
from handloom.client.secrets import commit_request
from handloom.client.threads import checked_id
from handloom.core.guards import AlreadyRecordedError
from handloom.core.teams.limits import limited, overridden
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.packing import pack
from handloom.errors import ConflictError, UsageError, problems
from handloom.redaction import hiding
from handloom.teams.member import Member, name_of
from handloom.user_code.values import jsonable
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, IfBusy, RunRequested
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
    user: str | None
    labels: Mapping[str, str]
    secrets: Mapping[str, str]
    secret_readers: Sequence[str]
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
    named = request.request_id
    run_id = secrets.token_hex(6) if named is None else checked_id(named, "request id")
    thread_id = await thread_for(engine, request) or run_id
    message = _message(request)
    deployment = await engine.bus.registry.team(request.team)
    team, releases = await resolve(engine.bus.registry, deployment)
    if request.limits:
        team = limited(team, request.limits)
    team = await described(engine.bus, team, deployment.app)
    if request.budget:
        team = team.model_copy(update={"budget": overridden(team.budget, request.budget)})
    fact = RunRequested(
        app=deployment.app,
        team=team,
        message=message,
        config=request.config,
        max_steps=request.max_steps,
        if_busy=request.if_busy,
        releases=releases,
        user=request.user,
        labels=request.labels,
    )
    caller = traceparent if traceparent and _TRACEPARENT.fullmatch(traceparent) else None
    log = engine.open(thread_id)
    with hiding(request.secrets.values()) if request.secrets else nullcontext():
        fact = await pack(fact, thread_id, team, engine.bus.blobs)
    try:
        proposal = Proposal(run_id, team.name, fact, traceparent=caller)
        await commit_request(engine, log, proposal, request)
    except AlreadyRecordedError:
        if (first := await _recorded(engine, thread_id, run_id)) and first.task != team.name:
            raise ConflictError(
                f"Thread {thread_id!r} has a request {run_id!r} already, for another team. "
                "Give this one another request id."
            ) from None
    engine.keep(log)
    return Started(thread_id=thread_id, run_id=run_id)


async def thread_for(engine: Engine, request: StartRequest) -> str | None:
    if request.thread_id is not None:
        return checked_id(request.thread_id)
    if request.request_id is None:
        return None
    run_id = checked_id(request.request_id, "request id")
    # Handloom 0.1 put the request on the thread of the same name. A repeat must find it there.
    first = await _recorded(engine, run_id, run_id)
    if first and (first.format, first.task, request.user) == (1, request.team, None):
        return run_id
    # A repeat comes to the same name, and nobody else's thread or request does.
    return sha256(to_json([request.team, run_id, request.user])).hexdigest()[:24]


async def _recorded(engine: Engine, thread_id: str, run_id: str) -> Event[Fact] | None:
    """The event that requested the run, if the thread has one."""
    if run_id in (await engine.open(thread_id).sync()).seen:
        async with aclosing(events(engine, thread_id, 0)) as stored:
            async for event in stored:
                if event.run == run_id and isinstance(event.data, RunRequested):
                    return event
    return None


def _message(request: StartRequest) -> Message:
    task = request.task
    if not request.media and (task is None or (isinstance(task, str) and not task.strip())):
        raise UsageError("The task is empty. Say what the team should do.")
    if isinstance(task, str):
        return Message(role="user", text=task, media=request.media)
    return Message(role="user", data=task, media=request.media)
