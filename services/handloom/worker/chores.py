"""What a worker does at intervals, beside its steps."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from handloom.bus.periodic import every
from handloom.bus.registry import HEARTBEAT
from handloom.worker.backlog import Backlog
from handloom.worker.presence import Presence
from handloom.worker.releases.tidying import Tidying
from handloom.worker.retention import Retention
from handloom.worker.scheduler import Scheduler
from handloom.worker.worker import Worker


@asynccontextmanager
async def chores(worker: Worker, presence: Presence, scheduling: bool) -> AsyncIterator[None]:
    settings, rollout = worker.bus.settings, presence.rollout
    with ExitStack() as running:
        running.enter_context(every(HEARTBEAT, presence.announce))
        running.enter_context(every(settings.lease, worker.review_long_steps))
        running.enter_context(every(rollout.period, rollout.watch))
        # A command that hosts nodes for one thread leaves the others alone.
        if presence.replica.threads is None:
            running.enter_context(
                every(HEARTBEAT, Tidying(worker.bus, rollout, lambda: worker.ready).tidy)
            )
        if settings.retention_days and presence.replica.threads is None:
            retention = Retention(worker.host.engine, worker.host.app.name, settings.retention_days)
            running.enter_context(every(retention.period, retention.sweep))
        if scheduling and presence.replica.threads is None:
            scheduler = Scheduler(worker.host.engine, worker.host.app, worker.host.release)

            async def schedule() -> None:
                # The last look may be seconds old, and a stale one would undo the next release's.
                if rollout.is_current and await rollout.is_still_current():
                    await scheduler.look()

            await schedule()
            running.enter_context(every(scheduler.period, schedule))
        if worker.host.telemetry.metering:
            backlog = Backlog(worker.host, worker.nodes)
            await backlog.count()
            running.enter_context(every(backlog.period, backlog.count))
        yield
