"""One tenant's log, blobs, timers and registry, on one connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nats.aio.client import Client
from nats.aio.msg import Msg

from handloom.bus.blobs import Blobs
from handloom.bus.jetstream import JetStream
from handloom.bus.log import Log
from handloom.bus.parked import Parked
from handloom.bus.registry import Registry
from handloom.bus.server import connection, streams
from handloom.bus.timers import Timers
from handloom.redaction import protect_environment
from handloom.settings import Settings
from handloom_contracts.facts import Erased
from handloom_contracts.subjects import EventSubject, Subjects

CALLER_PATIENCE = 20.0
"""Seconds of outage that a caller sits out. It covers the election of a new leader."""
SERVICE_WAIT = 60.0
"""Seconds that a starting service waits for its server."""


class Bus:
    def __init__(
        self,
        nats: Client,
        settings: Settings,
        patience: float | None,
    ) -> None:
        self.nats, self.settings = nats, settings
        self.subjects = subjects = Subjects(settings.tenant)
        self.js = js = JetStream(nats, patience)
        self.log = Log(js, subjects)
        self.timers = Timers(js, subjects)
        self.blobs = Blobs(js, subjects, settings.cache_mb)
        self.parked = Parked(js, subjects, self.log)
        self.registry = Registry(js, subjects)
        self.followers = 0
        """How many readers are waiting for news of a thread."""

    async def forget(self, tombstone: Msg) -> None:
        """Drops an erased thread's large values from this process's cache."""
        self.blobs.forget(EventSubject.parse(tombstone.subject).thread)


@asynccontextmanager
async def open_bus(
    settings: Settings,
    *,
    wait: float = 0,
    patience: float | None = CALLER_PATIENCE,
) -> AsyncIterator[Bus]:
    """A service passes `wait=SERVICE_WAIT` and `patience=None`."""
    protect_environment()
    async with connection.server(settings) as settings:
        nats = await connection.connect(settings, wait)
        try:
            bus = Bus(nats, settings, wait or 5)
            await bus.js.listen()
            await nats.subscribe(bus.subjects.live(None, Erased.type), cb=bus.forget)
            await streams.ensure(bus.js, bus.subjects, settings.replicas)
            bus.js.patience = patience
            yield bus
        finally:
            await connection.disconnect(nats)
