"""The signals and the times that a run waits for, as its caller sees them."""

from datetime import datetime

from handloom.core.calls import State
from handloom.core.run import Run
from handloom.core.tasks import NodeTask
from handloom_contracts.values import Value


class OpenWait(Value):
    """A step that waits for a signal, or sleeps."""

    signal: str | None
    """None for a sleep."""
    until: datetime | None
    """When it times out or wakes, if ever."""
    agent: str
    task: str


def open_waits(run: Run | None) -> list[OpenWait]:
    """Oldest first."""
    found = {
        call.wait.position: OpenWait(
            signal=call.wait.data.signal or None,
            until=call.expires,
            agent=task.spec.name,
            task=task.path,
        )
        for task in (run.tasks.values() if run else ())
        if isinstance(task, NodeTask)
        for call in task.calls.values()
        if call.state == State.AWAITING_SIGNAL and call.wait
    }
    return [found[position] for position in sorted(found)]
