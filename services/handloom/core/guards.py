"""Whether a proposal may be appended. It is checked against the very state that it would follow."""

from datetime import datetime

from handloom.core.inputs import answers, background, ownership, signals
from handloom.core.patterns.moves import out_of_turns
from handloom.core.patterns.rules import is_cut_off
from handloom.core.reopening import reopen
from handloom.core.tasks import NodeTask, TeamTask
from handloom.core.teams import budgets
from handloom.core.thread import Proposal, Thread
from handloom.errors import ConflictError, HandloomError, NotFoundError, UsageError
from handloom_contracts import facts

MAX_QUEUED = 100


class SupersededError(HandloomError):
    """The step's task has ended, or belongs to a later attempt."""


class HaltedError(HandloomError):
    """The step's task is ending, so it may start nothing new."""


class AlreadyRecordedError(HandloomError):
    """The log has this already: a request with the same id, or the call's result."""


class OverBudgetError(HandloomError):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def admit(thread: Thread, proposal: Proposal, now: datetime) -> None:
    """Raises the reason if it may not."""
    if isinstance(proposal.fact, facts.Input):
        _admit_input(thread, proposal, now)
    else:
        _admit_step(thread, proposal)


def _admit_step(thread: Thread, proposal: Proposal) -> None:
    fact, node = proposal.fact, thread.task(proposal.run, proposal.task)
    if not thread.run or not isinstance(node, NodeTask):
        raise SupersededError
    if isinstance(
        fact,
        facts.ToolFinished | facts.ToolStarted | facts.Delegated | facts.Asked | facts.WaitStarted,
    ):
        call = node.calls.get(fact.call)
        if call.result if call else fact.call != node.start.key:
            raise AlreadyRecordedError
    if isinstance(fact, facts.ToolFinished):
        return
    if not holds(node, proposal.attempt or 0, proposal.worker):
        raise SupersededError
    if proposal.release and proposal.release != thread.run.releases.get(
        node.start.app, proposal.release
    ):
        raise SupersededError
    # The earlier attempt has written since this one began, so it is alive and keeps the task.
    if node.attempt != proposal.attempt and 0 < proposal.since < node.written:
        raise SupersededError
    if isinstance(fact, facts.Reported):
        # What has been spent is recorded, whatever the budget or a halt says.
        return
    if isinstance(fact, facts.Metered) and fact.usage and not node.model_call:
        raise SupersededError
    if isinstance(fact, facts.Steered) and all(r.run != fact.request for r in thread.queue):
        raise AlreadyRecordedError
    if (node.halt or thread.run.cancel) and not isinstance(fact, facts.Metered | facts.Abandoned):
        raise HaltedError
    if isinstance(fact, facts.Asked) and fact.background:
        _admit_background(thread, fact)
    price = budgets.price_of(fact)
    if price and (overrun := budgets.overrun(thread.run, node.path, price)):
        raise OverBudgetError(*overrun)


def _admit_background(thread: Thread, fact: facts.Asked) -> None:
    if any(each.asked.data.background == fact.background for each in thread.pending.values()):
        raise AlreadyRecordedError
    if len(thread.pending) >= background.MAX_PENDING:
        raise UsageError(
            f"The thread has {background.MAX_PENDING} calls pending, which is the limit. "
            "Wait until some have been answered."
        )


def holds(node: NodeTask, attempt: int, worker: str | None) -> bool:
    """Whether this attempt has claimed the task, or still can."""
    claimed = (node.attempt, node.worker) == (attempt, worker)
    return not node.suspended and (claimed or node.attempt == attempt - 1)


def _admit_input(thread: Thread, proposal: Proposal, now: datetime) -> None:
    fact, run = proposal.fact, thread.run
    if isinstance(fact, facts.Erased):
        if thread.erased:
            raise AlreadyRecordedError
        return
    if thread.erased:
        raise NotFoundError("This thread was erased. Use another thread id.")
    if thread.copying and not isinstance(fact, facts.Forked):
        raise ConflictError("This thread is an unfinished copy. Repeat the fork or the import.")
    if isinstance(fact, facts.RunRequested):
        ownership.admit(thread, fact)
    under_way = run is not None and run.id == proposal.run
    match fact:
        case facts.RunRequested() if proposal.run in thread.seen:
            raise AlreadyRecordedError
        case facts.RunRequested(if_busy="reject") if run or thread.queue:
            raise ConflictError("The thread has a run under way. Wait for it, or queue this one.")
        case facts.RunRequested() if len(thread.queue) >= MAX_QUEUED:
            raise ConflictError(f"The thread has {MAX_QUEUED} runs queued. Wait, or cancel some.")
        case facts.CancelRequested() if any(r.run == proposal.run for r in thread.queue):
            pass
        case facts.CancelRequested() | facts.StopRequested() if not under_way:
            raise ConflictError("That run is not under way, so there is nothing to end.")
        case facts.RetryRequested():
            _admit_retry(thread, fact, now)
        case facts.Forked() if not thread.copying:
            raise ConflictError("This thread is live already.")
        case facts.Answered():
            answers.admit(thread, proposal, fact, now)
        case facts.Withdrawn() if not ((p := thread.pending.get(fact.request)) and p.request):
            raise ConflictError(f"Request {fact.request!r} is not pending in the background.")
        case facts.Signalled() if fact.id in thread.seen_signals:
            raise AlreadyRecordedError
        case facts.Signalled():
            signals.admit(thread, proposal)
        case facts.Adopted() if not (
            run
            and under_way
            and run.releases.get(fact.app) == fact.previous
            # Whether it is safe was judged at that position.
            and proposal.since in (0, thread.position)
        ):
            raise SupersededError


def _admit_retry(thread: Thread, fact: facts.RetryRequested, now: datetime) -> None:
    if thread.run or thread.queue or not thread.retryable:
        raise ConflictError(
            "Only a thread's last run can be retried, and only if it failed or is incomplete."
        )
    run = reopen(thread.retryable, fact, now)
    if run.steps > run.max_steps:
        raise ConflictError(
            f"The run has taken {run.max_steps} steps. Retry with a higher max_steps."
        )
    innermost = [task for task in run.tasks.values() if not task.open]
    spent = [task for task in innermost if isinstance(task, TeamTask) and is_cut_off(run, task)]
    only_teams = all(isinstance(task, TeamTask) for task in run.tasks.values())
    if only_teams and len(spent) == len(innermost):
        raise ConflictError(out_of_turns(min(spent, key=lambda team: team.path)))
