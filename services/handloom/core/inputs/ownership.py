"""Whose a thread is, and its labels. Its first run sets the owner for good."""

from handloom.core.thread import Thread
from handloom.errors import ForbiddenError, UsageError
from handloom_contracts.facts import RunRequested

MAX_LABELS = 16


def admit(thread: Thread, request: RunRequested) -> None:
    if request.user is not None and thread.seen and request.user != thread.owner:
        raise ForbiddenError("This thread is not that user's. Start a new one for them.")
    if len(thread.labels.keys() | request.labels) > MAX_LABELS:
        raise UsageError(f"A thread can have {MAX_LABELS} labels. Give fewer.")


def claimed(thread: Thread, request: RunRequested) -> Thread:
    if request.user is None and not request.labels:
        return thread
    owner = thread.owner if thread.seen else request.user
    return thread._replace(owner=owner, labels={**thread.labels, **request.labels})
