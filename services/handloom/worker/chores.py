"""What a worker does at intervals, beside its steps."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from handloom.bus.periodic import every
from handloom.bus.registry import HEARTBEAT
from handloom.worker.backlog import Backlog
from handloom.worker.presence import Presence
from handloom.worker.retention import Retention
from handloom.worker.scheduler import Scheduler
from handloom.worker.worker import Worker


@asynccontextmanager
async def chores(worker: Worker, presence: Presence, scheduling: bool) -> AsyncIterator[None]:
    settings = worker.bus.settings
    with ExitStack() as running:
        running.enter_context(every(HEARTBEAT, presence.announce))
        running.enter_context(every(settings.lease, worker.review_long_steps))
        # A command that hosts nodes for one thread leaves the others alone.
        if settings.retention_days and presence.replica.threads is None:
            retention = Retention(worker.host.engine, settings.retention_days)
            running.enter_context(every(retention.period, retention.sweep))
        if scheduling and presence.replica.threads is None:
            scheduler = Scheduler(worker.host.engine, worker.host.app, None)
            await scheduler.look()
            running.enter_context(every(scheduler.period, scheduler.look))
        if worker.host.telemetry.metering:
            backlog = Backlog(worker.host, worker.nodes)
            await backlog.count()
            running.enter_context(every(backlog.period, backlog.count))
        yield
