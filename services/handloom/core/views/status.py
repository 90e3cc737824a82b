"""The status of a thread and of its runs."""

from typing import Literal

from handloom.core.thread import Thread
from handloom_contracts import facts
from handloom_contracts.queries import RunStatus, ThreadStatus

Activity = Literal["running", "waiting", "idle"]

RETRYABLE = ("failed", "incomplete")


def activity_of(thread: Thread) -> Activity:
    """Whether the thread has work to do, and whether that work waits for a person."""
    if thread.run and thread.run.paused:
        return "waiting"
    return "running" if thread.run or thread.queue else "idle"


def status_after(fact: facts.Fact) -> RunStatus:
    """The status of the run under way, when this is its thread's last event.

    A waiting thread always ends in `run_paused`, so a reader can tell without folding.
    """
    return "waiting" if type(fact) is facts.RunPaused else "running"


def thread_status(run: RunStatus) -> ThreadStatus:
    """The status of a thread whose current run has this one."""
    return "running" if run in ("queued", "steered") else run
