"""Runs a chore at intervals, whatever it raises."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from handloom.errors import HandloomError

logger = logging.getLogger(__name__)


@contextmanager
def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> Iterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                await chore()
            except HandloomError as error:
                logger.warning("%s", error)
            except (Exception, asyncio.CancelledError):
                if task.cancelling():
                    raise
                logger.exception("%s failed, and runs again in %g s.", chore.__name__, seconds)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
