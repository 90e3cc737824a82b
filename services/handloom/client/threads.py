"""Checks a thread's id, and opens the thread."""

from handloom.engine.engine import Engine
from handloom.engine.thread_log import ThreadLog
from handloom.errors import NotFoundError, UsageError

LONGEST_ID = 256


async def open_thread(engine: Engine, thread_id: str) -> ThreadLog:
    """An existing thread, read to its end."""
    log = engine.open(checked_id(thread_id))
    state = await log.sync()
    engine.keep(log)
    if state.erased:
        raise erased(thread_id)
    if not state.position:
        raise no_thread(thread_id)
    return log


def checked_id(text: str, what: str = "thread id") -> str:
    """Any text will do, as it is encoded before it enters a subject."""
    try:
        fits = isinstance(text, str) and 0 < len(text.encode()) <= LONGEST_ID
    except UnicodeEncodeError:
        fits = False
    if not fits:
        raise UsageError(f"A {what} must be text of 1 to {LONGEST_ID} bytes of UTF-8.")
    return text


def no_thread(thread_id: str) -> NotFoundError:
    return NotFoundError(f"There is no thread {thread_id!r}. `handloom threads` lists them.")


def erased(thread_id: str) -> NotFoundError:
    return NotFoundError(f"Thread {thread_id!r} was erased.")
