"""Sends a signal to a run, and withdraws a call that is pending in the background."""

import secrets
from contextlib import aclosing

from handloom.client.inspection import events
from handloom.client.login import login_name
from handloom.client.threads import checked_id, open_thread
from handloom.core.guards import AlreadyRecordedError
from handloom.core.inputs.signals import addressee
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.packing import pack
from handloom.errors import ConflictError
from handloom.teams.waits import checked_signal
from handloom.user_code.values import as_message
from handloom_contracts.facts import Signalled, Withdrawn
from handloom_contracts.requests import Started


async def signal(
    engine: Engine, thread_id: str, name: str, data: object, id: str | None, run_id: str | None
) -> Started:
    fact = Signalled(
        name=checked_signal(name),
        id=secrets.token_hex(8) if id is None else checked_id(id, "signal's id"),
        message=None if data is None else as_message("user", data),
    )
    log = await open_thread(engine, thread_id)
    request = addressee(log.state, run_id)
    run, team = (request.run, request.data.team) if request else ("", None)
    fact = await pack(fact, thread_id, team, engine.bus.blobs)
    try:
        await log.commit(Proposal(run, team.name if team else "", fact), with_owed=False)
    except AlreadyRecordedError:
        run = await _first_addressee(engine, thread_id, fact)
    return Started(thread_id=thread_id, run_id=run)


async def withdraw(engine: Engine, thread_id: str, request_id: str, by: str | None) -> None:
    by = by or login_name()
    log = await open_thread(engine, thread_id)
    fact = await pack(Withdrawn(request=request_id, by=by), thread_id, None, engine.bus.blobs)
    # If the request is not pending, the guard says so.
    pending = log.state.pending.get(request_id)
    run, task = (pending.asked.run, pending.asked.task) if pending else ("", "")
    await log.commit(Proposal(run, task, fact))


async def _first_addressee(engine: Engine, thread_id: str, repeat: Signalled) -> str:
    """The run that got the signal when it first came."""
    async with aclosing(events(engine, thread_id, 0)) as stored:
        async for event in stored:
            first = event.data
            if isinstance(first, Signalled) and (first.id, first.name) == (repeat.id, repeat.name):
                return event.run
    raise ConflictError(
        f"Thread {thread_id!r} has had another signal with the id {repeat.id!r}. "
        "Give this one an id of its own."
    )
