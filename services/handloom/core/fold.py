"""Events in, state out. Every prefix of a log folds to a valid state.

This file holds a thread's transitions, `tree` those of a run's tasks, and `journal` those within
one step. None asks a pattern anything: every decision is in the log, so a stored thread folds
the same however the patterns change.
"""

from collections.abc import Iterable
from functools import reduce
from typing import cast

from handloom.core import journal, tree
from handloom.core.thread import Carryover, Run, Thread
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
    assert thread.run, "work is assigned with no run under way"
    return thread._replace(run=tree.assign(thread.run, event.data.next, event))


def apply(thread: Thread, event: Event[Fact]) -> Thread:
    """The first half of `evolve`: what the event says happened."""
    fact, run = event.data, thread.run
    if type(fact) is facts.Erased:
        return Thread(position=event.position, erased=True)
    assert event.position == thread.position + 1, f"position {thread.position + 1} is missing"
    if change := _ON_THREAD.get(type(fact)):
        thread = change(thread, event)
        run = thread.run
    else:
        assert run, f"{fact.type} with no run under way"
        run = _apply_to_run(run, event)
    if run and run.paused and type(fact) is not facts.RunPaused:
        # A waiting thread always ends in `run_paused`, so a reader can tell without folding.
        run = run._replace(paused=False)
    return thread._replace(position=event.position, run=run, copying=event.origin is not None)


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
        case facts.StopRequested():
            return run._replace(stop_requested=True)
        case facts.RunPaused():
            return run._replace(paused=True)
        case _:
            return journal.record(run, event)


def _requested(thread: Thread, event: Event[Fact]) -> Thread:
    request = cast("Event[facts.RunRequested]", event)
    if request.data.if_busy == "interrupt":
        unheard = (r.data.message for r in thread.queue if r.run not in thread.withdrawn)
        thread = thread._replace(unheard=(*thread.unheard, *unheard))
        for earlier in (*thread.queue, *([thread.run.request] if thread.run else [])):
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
    [request] = [request for request in thread.queue if request.run == run_id]
    queue = tuple(other for other in thread.queue if other is not request)
    return thread._replace(queue=queue, withdrawn=thread.withdrawn - {run_id}), request


def _started(thread: Thread, event: Event[Fact]) -> Thread:
    thread, request = _dequeue(thread, event.run)
    run = tree.start_run(request, thread.carryover, thread.unheard)
    return thread._replace(run=run, unheard=(), retryable=None)


def _steered(thread: Thread, event: Event[Fact]) -> Thread:
    thread, request = _dequeue(thread, cast("facts.Steered", event.data).request)
    assert thread.run, "steered with no run under way"
    return thread._replace(run=tree.steer(thread.run, event.task, request.data.message))


def _ended(thread: Thread, event: Event[Fact]) -> Thread:
    run = thread.run
    if not run or run.id != event.run:
        return _dequeue(thread, event.run)[0]
    failed = cast("facts.RunEnded", event.data).status == "failed"
    progress = tree.progress_so_far(run.root)
    # Writes that a reducer refused would fail every later run too.
    carryover = Carryover(
        run.root.spec.name, progress._replace(unmerged=()) if failed else progress
    )
    return thread._replace(run=None, carryover=carryover, retryable=run if failed else None)


def _retry_requested(thread: Thread, event: Event[Fact]) -> Thread:
    assert thread.retryable, "there is no failed run to retry"
    retry = cast("facts.RetryRequested", event.data)
    return thread._replace(run=tree.reopen(thread.retryable, retry, event.time), retryable=None)


def _forked(thread: Thread, event: Event[Fact]) -> Thread:
    if not thread.run:
        return thread
    in_doubt = frozenset(cast("facts.Forked", event.data).in_doubt)
    return thread._replace(run=tree.reissue(thread.run, in_doubt, event.time))


_ON_THREAD = {
    facts.RunRequested: _requested,
    facts.CancelRequested: _cancel_requested,
    facts.RunStarted: _started,
    facts.Steered: _steered,
    facts.RunEnded: _ended,
    facts.RetryRequested: _retry_requested,
    facts.Forked: _forked,
}
