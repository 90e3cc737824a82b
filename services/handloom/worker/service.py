"""Puts a worker together, and takes it apart in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, asynccontextmanager
from typing import Any

from anyio.from_thread import start_blocking_portal

from handloom.bus.answer_keys import announce_keys
from handloom.bus.bus import SERVICE_WAIT, open_bus
from handloom.bus.leases import LeaseRenewer
from handloom.bus.sealing import publish_key
from handloom.engine.engine import start_engine
from handloom.errors import HandloomError
from handloom.models import close_clients
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.teams.schedule import Schedule
from handloom.telemetry import Telemetry
from handloom.worker.backoff import Backoff
from handloom.worker.chores import chores
from handloom.worker.host import Host
from handloom.worker.listeners import listeners
from handloom.worker.presence import Presence, release_name
from handloom.worker.releases.digest import digest_of
from handloom.worker.releases.tidying import Tidying
from handloom.worker.remote_work import remote_work
from handloom.worker.termination import drained_on_sigterm
from handloom.worker.worker import Worker

logger = logging.getLogger(__name__)


class Serving:
    """Hosts on the caller's event loop under `async with`, and on one of its own under `with`."""

    def __init__(self, hosted: AbstractAsyncContextManager[Worker]) -> None:
        self._hosted, self._blocking, self._signals = hosted, ExitStack(), ExitStack()
        self._failure: HandloomError | None = None

    async def __aenter__(self) -> Worker:
        worker = await self._enter(asyncio.current_task())
        self._signals.enter_context(drained_on_sigterm(worker, asyncio.get_running_loop()))
        return worker

    async def __aexit__(self, *error: Any) -> None:
        with self._signals:
            await self._leave(*error)

    def __enter__(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(self._signals)
            portal = stack.enter_context(start_blocking_portal())
            worker = stack.enter_context(portal.wrap_async_context_manager(self._unattended()))
            loop = portal.call(asyncio.get_running_loop)
            self._signals.enter_context(drained_on_sigterm(worker, loop))
            self._blocking = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._blocking.close()

    @asynccontextmanager
    async def _unattended(self) -> AsyncIterator[Worker]:
        """For a blocking program, whose block cannot be interrupted."""
        worker = await self._enter(None)
        try:
            yield worker
        finally:
            await self._leave(None, None, None)

    async def _enter(self, block: asyncio.Task[Any] | None) -> Worker:
        worker, self._block = await self._hosted.__aenter__(), block
        self._watcher = asyncio.create_task(self._watch(worker))
        return worker

    async def _watch(self, worker: Worker) -> None:
        """Interrupts the block, which may wait for a run that this worker can no longer finish."""
        try:
            await worker.bus.watch()
        except HandloomError as error:
            logger.error("This worker has stopped. %s", error)
            self._failure = error
            if self._block:
                self._block.cancel()

    async def _leave(self, *error: Any) -> None:
        self._watcher.cancel()
        if self._failure and self._block:
            self._block.uncancel()
        await self._hosted.__aexit__(*error)
        if self._failure:
            raise self._failure from None


def serve(
    *members: Member,
    app: str | None = None,
    release: str | None = None,
    only: Sequence[str] = (),
    schedules: Sequence[Schedule] = (),
    url: str | None = None,
    tenant: str | None = None,
) -> Serving:
    """Hosts the nodes of these teams in this process, during a `with` or `async with` block."""
    settings = Settings.read(nats_url=url, tenant=tenant, app=app, release=release)
    name = settings.app or (getattr(members[0], "name", "") if members else "")
    hosted = App(name or "app", members, schedules)
    return Serving(hosting(hosted, settings, only=hosted.nodes_of(only), wait=0))


@asynccontextmanager
async def hosting(
    app: App,
    settings: Settings,
    *,
    only: Sequence[str] = (),
    thread: str | None = None,
    take_over: bool = False,
    latest: bool = False,
    scheduling: bool = True,
    wait: float = SERVICE_WAIT,
) -> AsyncIterator[Worker]:
    """With `thread`, it hosts nodes for that thread's sake, and runs no other thread's steps.

    With `latest`, as always on the local server, its release becomes current at once.
    """
    nodes, digest, local = app.select(only), digest_of(app), not settings.nats_url
    async with AsyncExitStack() as stack:
        stack.push_async_callback(close_clients)
        await stack.enter_async_context(app.opened(nodes))
        for node in nodes:
            await node.start()
            stack.push_async_callback(node.close)
        telemetry = Telemetry()
        stack.callback(telemetry.close)
        bus = await stack.enter_async_context(open_bus(settings, wait=wait, patience=None))
        engine = await start_engine(bus, app.name, telemetry.record)
        release = settings.release or await release_name(bus, app.name, digest, thread)
        host = Host(app, bus, engine, telemetry, Backoff(bus), release)
        presence = Presence(host, nodes, thread, digest, local=local)
        await presence.check(take_over=take_over or local)
        await publish_key(bus, app.name)
        await announce_keys(bus, app.name)
        stack.push_async_callback(presence.withdraw)
        await presence.join(latest=latest or local)
        # A restore that began meanwhile may have looked for workers too early.
        await presence.check_whole()

        leases = LeaseRenewer(bus.js, bus.settings)
        await stack.enter_async_context(leases.renewing(host.id))
        await stack.enter_async_context(remote_work(host, leases, nodes))
        worker = Worker(host, leases, nodes, thread, presence.rollout)
        await stack.enter_async_context(listeners(worker))
        await stack.enter_async_context(chores(worker, presence, scheduling))
        stack.push_async_callback(worker.drain)
        await worker.start()
        if local and thread:
            # Each edit is a release, and a laptop may never run a worker that has chores.
            await Tidying(bus, presence.rollout, lambda: worker.ready).tidy()
        yield worker
