"""Signals, and the calls that wait for them.

A signal belongs to one run. It goes to the call that has waited longest for its name, or is kept
until one waits. It is used once, and a call whose time was up before it came never gets it.
"""

from datetime import datetime
from typing import cast

from handloom.core.calls import Call, State, Trigger
from handloom.core.journal import with_call
from handloom.core.run import Run
from handloom.core.tasks import NodeTask
from handloom.core.thread import Proposal, Thread
from handloom.errors import ConflictError
from handloom_contracts.events import Event
from handloom_contracts.facts import RunRequested, Signalled

MAX_KEPT = 100


def addressee(thread: Thread, run_id: str | None) -> Event[RunRequested] | None:
    """The request of that run, or by default of the first, unless the run is over or cancelled."""
    under_way = [thread.run.request] if thread.run and not thread.run.cancel else []
    alive = [*under_way, *(each for each in thread.queue if each.run not in thread.withdrawn)]
    return next((request for request in alive if run_id in (None, request.run)), None)


def admit(thread: Thread, proposal: Proposal) -> None:
    if not addressee(thread, proposal.run):
        raise ConflictError("No run is under way to take this signal. Start one, or retry it.")
    if len(thread.signals) >= MAX_KEPT and not _is_awaited(thread.run, proposal):
        raise ConflictError(
            f"The thread keeps {MAX_KEPT} signals that nothing has waited for, which is the limit. "
            "Send more when its run has used some."
        )


def arrive(thread: Thread, event: Event[Signalled]) -> Thread:
    seen = thread.seen_signals.insert(event.data.id)
    return deliver(thread._replace(signals=(*thread.signals, event), seen_signals=seen))


def deliver(thread: Thread) -> Thread:
    """Gives each kept signal to a call that waits for it, if there is one."""
    if not (run := thread.run) or not thread.signals:
        return thread
    kept = []
    for signal in thread.signals:
        if signal.run == run.id and (waiting := _waiting_for(run, signal.data.name, signal.time)):
            _, node, call = min(waiting, key=lambda each: each[0])
            run = run.put(with_call(node, call.moved(Trigger.SIGNAL, signal=signal.data)))
        else:
            kept.append(signal)
    return thread._replace(run=run, signals=tuple(kept))


def drop_stale(thread: Thread) -> Thread:
    """Forgets the signals of runs that are over for good."""
    if not thread.signals:
        return thread
    return thread._replace(signals=tuple(s for s in thread.signals if thread.may_go_on(s.run)))


def _is_awaited(run: Run | None, proposal: Proposal) -> bool:
    """Such a signal is not kept, and refusing it could leave the run waiting for ever."""
    name = cast("Signalled", proposal.fact).name
    return bool(run and run.id == proposal.run and _waiting_for(run, name, run.request.time))


def _waiting_for(run: Run, name: str, sent: datetime) -> list[tuple[int, NodeTask, Call]]:
    return [
        (call.wait.position, task, call)
        for task in run.tasks.values()
        if isinstance(task, NodeTask) and not task.halt
        for call in task.calls.values()
        if call.state == State.AWAITING_SIGNAL and call.wait
        if call.wait.data.signal == name
        if not call.expires or sent < call.expires
    ]
