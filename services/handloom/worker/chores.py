"""What a worker does at intervals, beside its steps."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager

from handloom.bus.registry import HEARTBEAT
from handloom.errors import HandloomError
from handloom.worker.backlog import Backlog
from handloom.worker.presence import Presence
from handloom.worker.retention import Retention
from handloom.worker.worker import Worker

logger = logging.getLogger(__name__)


@asynccontextmanager
async def chores(worker: Worker, presence: Presence) -> AsyncIterator[None]:
    settings, running = worker.bus.settings, ExitStack()

    def repeat(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        running.callback(asyncio.create_task(_every(seconds, chore)).cancel)

    with running:
        repeat(HEARTBEAT, presence.announce)
        repeat(settings.lease, worker.review_long_steps)
        # A command that hosts nodes for one thread leaves the others alone.
        if settings.retention_days and presence.replica.threads is None:
            retention = Retention(worker.host.engine, settings.retention_days)
            repeat(retention.period, retention.sweep)
        if worker.host.telemetry.metering:
            backlog = Backlog(worker.host, worker.nodes)
            await backlog.count()
            repeat(backlog.period, backlog.count)
        yield


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except HandloomError as error:
            logger.warning("%s", error)
