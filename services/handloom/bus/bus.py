"""One tenant's log, blobs, timers and registry, on one connection."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import NoReturn

from nats.aio.msg import Msg

from handloom.bus.blobs import Blobs
from handloom.bus.jetstream import JetStream
from handloom.bus.jetstream.channel import OutageError
from handloom.bus.local.server import restart_if_room
from handloom.bus.log import Log
from handloom.bus.parked import Parked
from handloom.bus.periodic import every
from handloom.bus.registry import Registry
from handloom.bus.releases import Releases
from handloom.bus.server import connection, streams
from handloom.bus.timers import Timers
from handloom.errors import UnavailableError, UsageError
from handloom.redaction import protect_environment
from handloom.settings import Settings
from handloom_contracts.facts import Erased
from handloom_contracts.subjects import EventSubject, Subjects

logger = logging.getLogger(__name__)

CALLER_PATIENCE = 20.0
"""Seconds of outage that a caller sits out. It covers the election of a new leader."""
SERVICE_WAIT = 60.0
"""Seconds that a starting service waits for its server."""
_CLOCK_CHECK_EVERY = 60.0
_STOPPED_FOR_GOOD = 4.0
"""Seconds after which a second write has gone unconfirmed too, so the disk is not just slow."""


class Bus:
    def __init__(self, js: JetStream, settings: Settings) -> None:
        self.js, self.nats, self.clock, self.settings = js, js.nats, js.clock, settings
        self.subjects = subjects = Subjects(settings.tenant)
        self.log = Log(js, subjects)
        self.timers = Timers(js, subjects)
        self.blobs = Blobs(js, subjects, settings.cache_mb)
        self.parked = Parked(js, subjects, self.log)
        self.registry = Registry(js, subjects)
        self.followers = 0
        """How many readers are waiting for news of a thread."""

    @property
    def ready(self) -> bool:
        """Whether it is connected, and writes are not known to be failing."""
        return self.js.ready

    def releases(self, app: str) -> Releases:
        return Releases(self.js, self.subjects, app)

    async def watch(self) -> NoReturn:
        """Waits until the connection is closed for good, and raises the reason."""
        while not self.nats.is_closed:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        raise self.js.denial or UnavailableError(
            f"NATS closed the connection for good ({self.nats.last_error}). See the server's log, "
            "and start this service again."
        )

    async def check_clock(self) -> None:
        """Keeps the clock from drifting: a stream's description carries the server's time."""
        if self.nats.is_connected:
            with suppress(OutageError):
                subject = f"{self.js.prefix}.STREAM.INFO.{self.registry.stream}"
                await self.clock.observe(self.js.request(subject, b""))

    async def revive_local_server(self) -> None:
        since = self.js.stopped_since
        if not since or self.ready or time.time() - since < _STOPPED_FOR_GOOD:
            return
        if await asyncio.to_thread(restart_if_room, self.settings.data, since):
            logger.warning("Restarted the local NATS server, now that its disk has room.")

    async def forget(self, tombstone: Msg) -> None:
        """Drops an erased thread's large values from this process's cache."""
        self.blobs.forget(EventSubject.parse(tombstone.subject).thread)


@asynccontextmanager
async def open_bus(
    settings: Settings, *, wait: float = 0, patience: float | None = CALLER_PATIENCE
) -> AsyncIterator[Bus]:
    """A service passes `wait=SERVICE_WAIT` and `patience=None`.

    A service refuses streams that would lose data. A caller may only read them, as for a backup.
    """
    protect_environment()
    is_local = not settings.nats_url
    async with (
        connection.server(settings) as settings,
        connection.session(settings, wait, wait or 5) as js,
    ):
        bus = Bus(js, settings)
        problems = await streams.ensure(js, bus.subjects, settings.replicas, settings.store_mb)
        await js.nats.subscribe(bus.subjects.live(None, Erased.type), cb=bus.forget)
        advice = " ".join(f"{text} {fix}" for text, fix in problems)
        if problems and (wait or patience is None):
            raise UsageError(advice)
        if problems:
            js.unsafe = advice
        js.patience = patience
        with ExitStack() as chores:
            chores.enter_context(every(_CLOCK_CHECK_EVERY, bus.check_clock))
            if is_local:
                chores.enter_context(every(1, bus.revive_local_server))
            yield bus
