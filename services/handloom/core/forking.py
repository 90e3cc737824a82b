"""Which tool calls a fork may not simply make, because its source has made them, or still can."""

from collections.abc import Sequence
from functools import reduce

from handloom.core.fold import evolve, fold
from handloom.core.tasks import NodeTask
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, Forked, ToolStarted


def calls_in_doubt(events: Sequence[Event[Fact]], position: int) -> tuple[str, ...]:
    """The keys of those that are unfinished at `position`. `events` are all of the source's."""
    then, later = fold(events[:position]), events[position:]
    run = then.run or then.retryable
    tasks = (*run.tasks.values(), *run.unfinished.values()) if run else ()
    now = reduce(evolve, later, then)
    doubted = {*then.fork.in_doubt, *(now.run.actionable_calls() if now.run else ())}
    for event in later:
        if isinstance(event.data, ToolStarted):
            doubted.add(event.data.call)
        elif isinstance(event.data, Forked):
            doubted.update(event.data.in_doubt)
    # A retry in the fork would open again the calls that a failure had closed.
    unfinished = {
        call.key
        for task in tasks
        if isinstance(task, NodeTask)
        for call in (*task.calls.values(), *task.finished_calls)
        if call.id and (call.interrupted_in or not call.result)
    }
    unfinished.update(pending.asked.data.call for pending in then.pending.values())
    doubted.update(pending.asked.data.call for pending in now.pending.values() if pending.answer)
    return tuple(sorted(unfinished & doubted))
