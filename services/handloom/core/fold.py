"""Events in, state out. Every prefix of a log folds to a valid state.

This file holds a thread's transitions, `tree` those of a run's tasks, `journal` those within
one step, and `calls` those of a tool call. None asks a pattern's rule anything: every decision is
in the log, so a stored thread folds the same however the patterns change. An event that does not
fit raises `MisfitEventError`.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, cast

from handloom.core import journal, reopening, tree
from handloom.core.inputs import adoption, background, ownership, signals
from handloom.core.run import Run
from handloom.core.thread import Fork, Thread
from handloom.errors import MisfitEventError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact


def fold(events: Iterable[Event[Fact]]) -> Thread:
    return reduce(evolve, events, Thread())


def evolve(thread: Thread, event: Event[Fact]) -> Thread:
    return follow(apply(thread, event), event)


def follow(thread: Thread, event: Event[Fact]) -> Thread:
    """The second half of `evolve`: gives out the work that the event names as `next`."""
    if event.data.next is None:
        return thread
    return thread._replace(run=tree.assign(_under_way(thread), event.data.next, event))


def apply(thread: Thread, event: Event[Fact]) -> Thread:
    """The first half of `evolve`: what the event says happened."""
    fact = event.data
    if type(fact) is facts.Erased:
        return Thread(position=event.position, erased=True)
    if event.position != thread.position + 1:
        raise MisfitEventError(f"position {thread.position + 1} is missing")
    if event.origin is not None and event.forked_from:
        thread = thread._replace(fork=thread.fork._replace(source=event.forked_from))
    if change := _ON_THREAD.get(type(fact)):
        thread = change(thread, event)
        run = thread.run
    else:
        run = _apply_to_run(_under_way(thread), event)
    if run and run.paused and type(fact) is not facts.RunPaused:
        # A waiting thread always ends in `run_paused`, so a reader can tell without folding.
        run = run._replace(paused=False)
    return thread._replace(position=event.position, run=run, copying=event.origin is not None)


def _under_way(thread: Thread) -> Run:
    if not thread.run:
        raise MisfitEventError("no run is under way")
    return thread.run


def _apply_to_run(run: Run, event: Event[Fact]) -> Run:
    match fact := event.data:
        case facts.Outcome():
            return tree.close(journal.close_model_call(run, event), event.task, fact)
        case facts.Assigned():
            return run
        case facts.TeamStarted():
            return tree.assign(run, fact.assignment, event)
        case facts.FannedOut():
            return tree.fan_out(run, event.task, fact)
        case facts.StateChanged():
            return tree.change_state(run, event.task, fact.update)
        case facts.Halted():
            return tree.halt(run, event.task, fact, event.time)
        case facts.Abandoned():
            return tree.abandon(run, event.task)
        case facts.Adopted():
            return adoption.adopt(run, fact)
        case facts.StopRequested():
            return run._replace(stop_requested=True)
        case facts.RunPaused():
            return run._replace(paused=True)
        case _:
            return journal.record(run, event)


def _requested(thread: Thread, request: Event[facts.RunRequested]) -> Thread:
    thread = ownership.claimed(thread, request.data)
    if request.data.if_busy == "interrupt":
        # A run that makes an approved call is no message of the user's, so none replaces it.
        queued = [each for each in thread.queue if not each.data.resumes]
        current = [thread.run.request] if thread.run and not thread.run.request.data.resumes else []
        unheard = (each.data.message for each in queued if each.run not in thread.withdrawn)
        thread = thread._replace(unheard=(*thread.unheard, *unheard))
        for earlier in (*queued, *current):
            thread = _cancel(thread, earlier.run, "interrupted", "A newer message replaced it.")
    return thread._replace(queue=(*thread.queue, request), seen=thread.seen.insert(request.run))


def _cancel_requested(thread: Thread, event: Event[Fact]) -> Thread:
    return _cancel(thread, event.run, "cancelled", cast("facts.CancelRequested", event.data).detail)


def _cancel(thread: Thread, run_id: str, reason: str, detail: str) -> Thread:
    if thread.run and thread.run.id == run_id:
        cancel = facts.Halted(status="cancelled", reason=reason, detail=detail, interrupt=True)
        return thread._replace(run=thread.run._replace(cancel=cancel))
    return thread._replace(withdrawn=thread.withdrawn | {run_id})


def _dequeue(thread: Thread, run_id: str) -> tuple[Thread, Event[facts.RunRequested]]:
    if not (request := next((each for each in thread.queue if each.run == run_id), None)):
        raise MisfitEventError(f"run {run_id!r} is not queued")
    queue = tuple(other for other in thread.queue if other.position != request.position)
    return thread._replace(queue=queue, withdrawn=thread.withdrawn - {run_id}), request


def _started(thread: Thread, event: Event[Fact]) -> Thread:
    thread, request = _dequeue(_drop_stale(thread._replace(retryable=None)), event.run)
    run = tree.start_run(request, thread.carryover, thread.unheard)
    return thread._replace(run=run, unheard=())


def _steered(thread: Thread, event: Event[Fact]) -> Thread:
    thread, request = _dequeue(thread, cast("facts.Steered", event.data).request)
    return thread._replace(run=tree.steer(_under_way(thread), event.task, request.data.message))


def _ended(thread: Thread, event: Event[Fact]) -> Thread:
    run = thread.run
    if not run or run.id != event.run:
        return _drop_stale(_dequeue(thread, event.run)[0])
    can_go_on = cast("facts.RunEnded", event.data).status in ("failed", "incomplete")
    carryover = tree.end_run(run, thread.carryover)
    return _drop_stale(
        thread._replace(run=None, carryover=carryover, retryable=run if can_go_on else None)
    )


def _drop_stale(thread: Thread) -> Thread:
    return background.drop_stale(signals.drop_stale(thread))


def _retry_requested(thread: Thread, event: Event[Fact]) -> Thread:
    if not thread.retryable:
        raise MisfitEventError("there is no run to retry")
    run = reopening.reopen(thread.retryable, cast("facts.RetryRequested", event.data), event.time)
    return thread._replace(run=reopening.doubt(run, thread.fork.in_doubt), retryable=None)


def _forked(thread: Thread, event: Event[Fact]) -> Thread:
    fact, run = cast("facts.Forked", event.data), thread.run
    fork = Fork(thread.fork.source, event.position, fact.ask_first, frozenset(fact.in_doubt))
    if run:
        run = reopening.doubt(reopening.reissue(run, event.time), fork.in_doubt)
    pending = {
        key: each._replace(asked=each.asked.model_copy(update={"time": event.time}))
        for key, each in thread.pending.items()
    }
    # A note may name something outside, such as a remote context, which is the source's own.
    return thread._replace(
        run=run, fork=fork, pending=pending, notes={} if fork.source else thread.notes
    )


def _restored(thread: Thread, event: Event[Fact]) -> Thread:
    run = thread.run and reopening.doubt(thread.run, thread.run.actionable_calls())
    return thread._replace(run=run, restored_at=event.position)


def _asked(thread: Thread, event: Event[facts.Asked]) -> Thread:
    run = journal.record(_under_way(thread), event)
    thread = thread._replace(run=run)
    return background.defer(thread, run, event) if event.data.background else thread


def _answered(thread: Thread, event: Event[facts.Answered]) -> Thread:
    if event.data.request in thread.pending:
        return background.answer(thread, event)
    return thread._replace(run=journal.record(_under_way(thread), event))


def _called(thread: Thread, event: Event[facts.Called]) -> Thread:
    run = journal.record(_under_way(thread), event)
    if (note := event.data.note) is not None:
        task = run.node(event.task)
        thread = thread._replace(notes={**thread.notes, (task.start.app, task.spec.name): note})
    return background.resume(thread, run, event) if event.data.resumes else thread._replace(run=run)


def _model_started(thread: Thread, event: Event[facts.ModelStarted]) -> Thread:
    known = thread.prompt_parts
    if parts := event.data.parts:
        known = known.update(parts.digests)
    return thread._replace(run=journal.record(_under_way(thread), event), prompt_parts=known)


def _wait_started(thread: Thread, event: Event[Fact]) -> Thread:
    return signals.deliver(thread._replace(run=journal.record(_under_way(thread), event)))


_ON_THREAD: dict[type[Fact], Callable[[Thread, Any], Thread]] = {
    facts.ModelStarted: _model_started,
    facts.Asked: _asked,
    facts.Answered: _answered,
    facts.Withdrawn: background.withdraw,
    facts.Called: _called,
    facts.WaitStarted: _wait_started,
    facts.Signalled: signals.arrive,
    facts.RunRequested: _requested,
    facts.CancelRequested: _cancel_requested,
    facts.RunStarted: _started,
    facts.Steered: _steered,
    facts.RunEnded: _ended,
    facts.RetryRequested: _retry_requested,
    facts.Forked: _forked,
    facts.Restored: _restored,
}
