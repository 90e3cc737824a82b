"""The status of a thread and of its runs."""

from typing import Literal

from handloom.core.thread import Thread

Activity = Literal["running", "waiting", "idle"]


def activity_of(thread: Thread) -> Activity:
    """Whether the thread has work to do, and whether that work waits for a person."""
    if thread.run and thread.run.paused:
        return "waiting"
    return "running" if thread.run or thread.queue else "idle"
