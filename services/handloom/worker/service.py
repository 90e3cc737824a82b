"""Puts a worker together as a FastStream app, and takes it apart in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from faststream import FastStream
from nats.aio.msg import Msg
from pydantic import ValidationError
from pydantic_core import to_json

from handloom.bus.broker import Broker
from handloom.bus.bus import SERVICE_WAIT, open_bus
from handloom.bus.leases import Leases
from handloom.bus.registry import HEARTBEAT
from handloom.client.starting import submit
from handloom.errors import HandloomError, problems
from handloom.models import close_clients
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.telemetry import Telemetry
from handloom.worker.backlog import Backlog
from handloom.worker.backoff import Backoff, Notice
from handloom.worker.host import Host
from handloom.worker.presence import Presence
from handloom.worker.retention import Retention
from handloom.worker.worker import Worker
from handloom_contracts.facts import Erased, Halted
from handloom_contracts.requests import Refusal, StartRequest
from handloom_contracts.subjects import EventSubject

logger = logging.getLogger(__name__)


def serve(
    *members: Member,
    app: str | None = None,
    only: Sequence[str] = (),
    url: str | None = None,
    tenant: str | None = None,
) -> AbstractAsyncContextManager[Worker]:
    """Hosts the nodes of these teams in this process, for as long as the block lasts."""
    settings = Settings.read(nats_url=url, tenant=tenant, app=app)
    name = settings.app or (getattr(members[0], "name", "") if members else "")
    return hosting(App(name or "app", members), settings, only=only, wait=0)


@asynccontextmanager
async def hosting(
    app: App,
    settings: Settings,
    *,
    only: Sequence[str] = (),
    thread: str | None = None,
    take_over: bool = False,
    wait: float = SERVICE_WAIT,
) -> AsyncIterator[Worker]:
    """With `thread`, it hosts nodes for that thread's sake, and resumes no abandoned run."""
    nodes = app.select(only)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(close_clients)
        for node in nodes:
            await node.start()
            stack.push_async_callback(node.close)
        telemetry = Telemetry()
        stack.callback(telemetry.close)
        bus = await stack.enter_async_context(
            open_bus(settings, app.name, wait=wait, patience=None, on_append=telemetry.record)
        )
        host = Host(app, bus, telemetry, Backoff(bus))
        presence = Presence(host, nodes, thread)
        await presence.claim(take_over=take_over or not settings.nats_url)
        stack.push_async_callback(presence.withdraw)
        # A restore that began meanwhile may have looked for workers too early.
        await presence.check_whole()

        leases = Leases(bus.settings)
        await stack.enter_async_context(leases.extended(host.id))
        worker = Worker(host, leases, nodes, None if thread is None else presence.is_attended)
        await stack.enter_async_context(FastStream(_listeners(worker), logger=None))
        for seconds, chore in (
            (HEARTBEAT, presence.announce),
            (settings.lease, worker.review_long_steps),
        ):
            stack.callback(asyncio.create_task(_every(seconds, chore)).cancel)
        if settings.retention_days and thread is None:
            retention = Retention(bus, settings.retention_days)
            stack.callback(asyncio.create_task(_every(retention.period, retention.sweep)).cancel)
        if telemetry.metering:
            backlog = Backlog(host, nodes)
            await backlog.count()
            stack.callback(asyncio.create_task(_every(backlog.period, backlog.count)).cancel)
        stack.push_async_callback(worker.drain, settings.drain)
        await worker.start()
        yield worker


def _listeners(worker: Worker) -> Broker:
    bus, backoff = worker.bus, worker.host.backoff

    async def raw(message: Any) -> Msg:
        undecoded: Msg = message.raw_message
        return undecoded

    broker = Broker(bus, decoder=raw, apply_types=False, graceful_timeout=1)

    @broker.subscriber(bus.subjects.under("start"), queue="workers", max_workers=64)
    async def start(message: Msg) -> bytes:
        reply: Any
        try:
            request = StartRequest.model_validate_json(message.data)
            reply = await submit(bus, request, (message.headers or {}).get("traceparent"))
        except ValidationError as error:
            reply = Refusal(error="UsageError", message=f"Correct the request: {problems(error)}")
        except HandloomError as error:
            reply = Refusal(error=type(error).__name__, message=str(error))
        return to_json(reply)

    @broker.subscriber(bus.subjects.live(None, Halted.type), max_workers=64)
    @broker.subscriber(bus.subjects.live(None, Erased.type))
    async def halted(message: Msg) -> None:
        await worker.review(EventSubject.parse(message.subject).thread)

    @broker.subscriber(backoff.subject)
    async def slow_down(message: Msg) -> None:
        backoff.heed(Notice.model_validate_json(message.data))

    return broker


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except HandloomError as error:
            logger.warning("%s", error)
