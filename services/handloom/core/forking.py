"""Which tool calls a fork may not simply make, because its source has made them, or still can."""

from collections.abc import Iterator, Sequence
from functools import reduce

from handloom.core.fold import evolve, fold
from handloom.core.tasks import Call, NodeTask
from handloom.core.thread import Thread
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, Forked, ToolStarted


def calls_in_doubt(events: Sequence[Event[Fact]], position: int) -> tuple[str, ...]:
    """The keys of those that are open at `position`. `events` are all of the source's."""
    then, later = fold(events[:position]), events[position:]
    now = reduce(evolve, later, then)
    # The source may start these at any moment, with nobody's leave.
    doubted = {call.key for call in _open_calls(now) if not call.waits}
    for event in later:
        if isinstance(event.data, ToolStarted):
            doubted.add(event.data.call)
        elif isinstance(event.data, Forked):
            doubted.update(event.data.in_doubt)
    return tuple(sorted(call.key for call in _open_calls(then) if call.key in doubted))


def _open_calls(thread: Thread) -> Iterator[Call]:
    for task in thread.run.tasks.values() if thread.run else ():
        if isinstance(task, NodeTask):
            yield from (call for call in task.calls.values() if call.id and not call.result)
