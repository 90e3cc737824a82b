"""Answering, ending and retrying runs. Each works at any depth, from any process."""

import getpass
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from handloom.client.base import Part
from handloom.core.tasks import TeamTask
from handloom.core.teams.limits import limited, overridden
from handloom.core.thread import Proposal, Run
from handloom.core.tree import reopen
from handloom.engine.packing import pack
from handloom.engine.thread_log import ThreadLog
from handloom.errors import ConflictError, NotFoundError, UsageError, problems
from handloom.user_code.values import as_message
from handloom_contracts import facts
from handloom_contracts.requests import RetryRequest, Started
from handloom_contracts.topology import Budget

Role = Literal["staff", "user"]


class Controls(Part):
    """`by` says who answered. By default it is this process's user."""

    async def approve(
        self,
        thread_id: str,
        request_id: str,
        arguments: dict[str, Any] | None = None,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Lets a call run, with other `arguments` if given. One of unknown outcome runs again."""
        if not isinstance(arguments, dict | None):
            raise UsageError("Edited arguments must be a JSON object that holds them all.")
        return await self._answer(thread_id, request_id, "approve", arguments, by, role)

    async def reject(
        self,
        thread_id: str,
        request_id: str,
        reason: str = "",
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Fails the call, and tells the model why."""
        return await self._answer(thread_id, request_id, "reject", reason or None, by, role)

    async def resolve(
        self,
        thread_id: str,
        request_id: str,
        answer: Any,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Answers a question, or supplies the result of a call whose outcome is unknown."""
        if answer is None or answer == "":
            raise UsageError("The answer is empty. Give one, or reject the request.")
        return await self._answer(thread_id, request_id, "reply", answer, by, role)

    async def cancel(self, thread_id: str, run_id: str | None = None, detail: str = "") -> Started:
        """Ends the run now. Calls in flight are interrupted, and partial text is kept."""
        log = await self._open(thread_id)
        # Settled here, so that a run with no live worker ends too.
        return await self._tell(log, run_id, facts.CancelRequested(detail=detail), with_owed=True)

    async def stop(self, thread_id: str, run_id: str | None = None) -> Started:
        """Ends the run once the current turn has finished."""
        return await self._tell(await self._open(thread_id), run_id, facts.StopRequested())

    async def retry(
        self,
        thread_id: str,
        budget: Budget | None = None,
        *,
        team: str | None = None,
        limits: Mapping[str, int] | None = None,
        max_steps: int | None = None,
    ) -> Started:
        """Continues the thread's failed or incomplete run from where it stopped.

        `budget` replaces the limits that it sets, in the outermost team or in the nested `team`.
        `limits` are new turn limits, by the name of a team or an agent.
        """
        try:
            asked = RetryRequest(
                budget=budget, team=team, limits=dict(limits or {}), max_steps=max_steps
            )
        except ValidationError as error:
            raise UsageError(f"Correct the retry: {problems(error)}") from None
        log = await self._open(thread_id)
        if (failed := log.state.retryable) and limits:
            limited(failed.root.spec, asked.limits)
        budget = overridden(_budget_of(failed, team), budget) if failed and budget else None
        retry = facts.RetryRequested(
            budget=budget, team=team, limits=asked.limits, max_steps=asked.max_steps
        )
        return await self._tell(log, failed.id if failed else "", retry)

    async def _answer(
        self,
        thread_id: str,
        request_id: str,
        decision: facts.Decision,
        said: Any,
        by: str | None,
        role: Role,
    ) -> Started:
        if role not in facts.AUDIENCES:
            raise UsageError(f"A role is 'staff' or 'user', not {role!r:.80}.")
        log = await self._open(thread_id)
        requests = {e.data.request: e for e in log.state.run.requests()} if log.state.run else {}
        still_open = f"Open requests: {', '.join(requests) or 'none'}."
        if not request_id:
            raise UsageError(f"Say which request this answers, by its id. {still_open}")
        if not (asked := requests.get(request_id)):
            raise ConflictError(
                f"Request {request_id!r:.80} is not open, and each is answered once. {still_open}"
            )
        message = None if said is None else as_message("user", said)
        fact = facts.Answered(
            request=request_id, decision=decision, by=by or _user(), role=role, message=message
        )
        return await self._tell(log, asked.run, fact, task=asked.task)

    async def _tell(
        self,
        log: ThreadLog,
        run_id: str | None,
        fact: facts.Input,
        *,
        task: str | None = None,
        with_owed: bool = False,
    ) -> Started:
        """By default it is about the run under way, or else the next in the queue."""
        run = log.state.run or log.state.retryable
        if run_id is None:
            waiting = [log.state.run.request] if log.state.run else log.state.queue
            run_id = waiting[0].run if waiting else ""
        task = task or (run.root.path if run and run.id == run_id else "")
        fact = await pack(fact, log.id, None, self.bus.blobs)
        await log.commit(Proposal(run_id, task, fact), with_owed=with_owed)
        return Started(thread_id=log.id, run_id=run_id)


def _budget_of(failed: Run, team: str | None) -> Budget | None:
    tasks = reopen(failed, facts.RetryRequested(), failed.request.time).tasks.values()
    budgets = {task.spec.name: task.spec.budget for task in tasks if isinstance(task, TeamTask)}
    if team and team not in budgets:
        raise NotFoundError(
            f"No team {team!r:.80} failed in this run. These did: {', '.join(sorted(budgets))}."
        )
    return budgets[team or failed.root.spec.name]


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
