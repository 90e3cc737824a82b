"""Extends this process's leases from a thread and a connection of their own.

A tool that blocks the event loop then keeps its lease, while a dead or frozen process loses it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio.from_thread import start_blocking_portal
from nats.aio.client import Client
from nats.errors import Error as NatsError

from handloom.bus.connection import connect, disconnect
from handloom.settings import Settings


class Leases:
    def __init__(self, settings: Settings) -> None:
        self.seconds = settings.lease
        self.held: set[str] = set()
        """The ack subjects of the deliveries in hand."""
        self._settings = settings

    @asynccontextmanager
    async def extended(self) -> AsyncIterator[None]:
        with start_blocking_portal(name="handloom-leases") as portal:
            nats = await asyncio.wrap_future(portal.start_task_soon(connect, self._settings, 60))
            extending = portal.start_task_soon(self._extend, nats)
            try:
                yield
            finally:
                extending.cancel()
                portal.call(disconnect, nats)

    async def _extend(self, nats: Client) -> None:
        while True:
            await asyncio.sleep(self.seconds / 3)
            if nats.is_connected:
                with suppress(NatsError):
                    for subject in self.held.copy():
                        await nats.publish(subject, b"+WPI")
