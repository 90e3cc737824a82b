"""Answering, ending and retrying runs. Each works at any depth, from any process."""

from typing import Any

from pydantic import ValidationError

from handloom.client.login import login_name
from handloom.client.signed_answers import NoKeyError, signed, through_gateway
from handloom.client.threads import open_thread
from handloom.core.reopening import reopen
from handloom.core.run import Run
from handloom.core.tasks import TeamTask
from handloom.core.teams.limits import limited, overridden
from handloom.core.thread import Proposal
from handloom.engine.engine import Engine
from handloom.engine.packing import pack
from handloom.engine.thread_log import ThreadLog
from handloom.errors import ConflictError, NotFoundError, UsageError, problems
from handloom.tools.json_schema import schema_problems
from handloom.user_code.values import as_message
from handloom_contracts import facts
from handloom_contracts.requests import RetryRequest, Started
from handloom_contracts.topology import Budget

Role = str
"""`staff`, `user`, or a role that a tool names as its approver."""


async def answer(
    engine: Engine,
    thread_id: str,
    request_id: str,
    decision: facts.Decision,
    said: Any,
    by: str | None,
    role: Role,
) -> Started:
    """`said` is an approval's edited arguments, a rejection's reason, or a reply."""
    settings, about = engine.bus.settings, (thread_id, request_id, decision)
    try:
        return await record_answer(engine, *about, said, by or login_name(), role)
    except NoKeyError:
        if not settings.gateway_url:
            raise
    message = None if said is None else as_message("user", said)
    return await through_gateway(settings, *about, message, role)


async def record_answer(
    engine: Engine,
    thread_id: str,
    request_id: str,
    decision: facts.Decision,
    said: Any,
    by: str,
    role: Role,
) -> Started:
    """Appends the answer from this process, signed if it has the key."""
    if decision == "approve" and not isinstance(said, dict | None):
        raise UsageError("Edited arguments must be a JSON object that holds them all.")
    if decision == "reply" and (said is None or said == ""):
        raise UsageError("The answer is empty. Give one, or reject the request.")
    log = await open_thread(engine, thread_id)
    thread = log.state
    requests = {e.data.request: e for e in thread.requests()}
    still_open = f"Open requests: {', '.join(requests) or 'none'}."
    if not request_id:
        raise UsageError(f"Say which request this answers, by its id. {still_open}")
    if not (asked := requests.get(request_id)):
        raise ConflictError(
            f"Request {request_id!r:.80} is not open, and each is answered once. {still_open}"
        )
    if role not in (*facts.AUDIENCES, asked.data.audience):
        raise UsageError(
            f"A role is 'staff', 'user' or the request's approver, not {role!r:.80}. "
            f"This one asks {asked.data.audience!r}."
        )
    message = None if said is None else as_message("user", said)
    # A user's edit is refused whatever it holds, by the guard.
    if decision == "approve" and message and role != facts.USER:
        _check_edit(asked.data, message.data)
    fact = facts.Answered(request=request_id, decision=decision, by=by, role=role, message=message)
    # The answer to a background request begins a run of its own.
    pending = thread.pending.get(request_id)
    fact = await signed(engine.bus, thread, asked, await pack(fact, log.id, None, engine.bus.blobs))
    await log.commit(Proposal(asked.run, asked.task, fact), with_owed=bool(pending))
    return Started(thread_id=log.id, run_id=pending.run_id if pending else asked.run)


async def cancel(engine: Engine, thread_id: str, run_id: str | None, detail: str) -> Started:
    log = await open_thread(engine, thread_id)
    # What follows is appended here too, so that a run ends even with no live worker.
    return await _commit(engine, log, run_id, facts.CancelRequested(detail=detail), with_owed=True)


async def stop(engine: Engine, thread_id: str, run_id: str | None) -> Started:
    log = await open_thread(engine, thread_id)
    return await _commit(engine, log, run_id, facts.StopRequested())


async def retry(engine: Engine, thread_id: str, **changes: Any) -> Started:
    try:
        request = RetryRequest(**changes)
    except ValidationError as error:
        raise UsageError(f"Correct the retry: {problems(error)}") from None
    log = await open_thread(engine, thread_id)
    failed, budget = log.state.retryable, request.budget
    if failed and request.limits:
        # This refuses a name that has no turn limit.
        limited(failed.root.spec, request.limits)
    budget = overridden(_budget_of(failed, request.team), budget) if failed and budget else None
    fact = facts.RetryRequested(**dict(request) | {"budget": budget})
    return await _commit(engine, log, failed.id if failed else "", fact)


async def _commit(
    engine: Engine,
    log: ThreadLog,
    run_id: str | None,
    fact: facts.Input,
    *,
    with_owed: bool = False,
) -> Started:
    """With no `run_id`, it is about the run under way, or else the next in the queue."""
    run = log.state.run or log.state.retryable
    if run_id is None:
        waiting = [log.state.run.request] if log.state.run else log.state.queue
        run_id = waiting[0].run if waiting else ""
    task = run.root.path if run and run.id == run_id else ""
    fact = await pack(fact, log.id, None, engine.bus.blobs)
    await log.commit(Proposal(run_id, task, fact), with_owed=with_owed)
    return Started(thread_id=log.id, run_id=run_id)


def _check_edit(asked: facts.Asked, arguments: Any) -> None:
    """The worker checks again, for what only the tool's own validators can see."""
    if asked.parameters and (found := schema_problems(asked.parameters, arguments)):
        raise UsageError(
            f"The edited arguments do not fit {asked.tool} ({found}). "
            f"Request {asked.request} is still open."
        )


def _budget_of(failed: Run, team: str | None) -> Budget | None:
    tasks = reopen(failed, facts.RetryRequested(), failed.request.time).tasks.values()
    budgets = {task.spec.name: task.spec.budget for task in tasks if isinstance(task, TeamTask)}
    if team and team not in budgets:
        raise NotFoundError(
            f"No team {team!r:.80} failed in this run. These did: {', '.join(sorted(budgets))}."
        )
    return budgets[team or failed.root.spec.name]
