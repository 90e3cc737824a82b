"""Renews this process's leases: its right to work on the messages that NATS has delivered to it.

That has its own thread and connection, so a blocked event loop loses none, but a dead process does.
Leases also run out while the servers are away, so a holder can be asked if it is still there.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio.from_thread import start_blocking_portal
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from handloom.bus.jetstream import JetStream
from handloom.bus.server.connection import connect, disconnect
from handloom.settings import Settings
from handloom_contracts.subjects import Subjects, token

_SECONDS_TO_ANSWER = 1.0


class LeaseRenewer:
    def __init__(self, js: JetStream, settings: Settings) -> None:
        self.seconds = settings.lease
        self.held: dict[str, int] = {}
        """The ack subjects of the deliveries in hand, with their stream sequences."""
        self._js, self._settings = js, settings

    @asynccontextmanager
    async def renewing(self, worker: str | None = None) -> AsyncIterator[None]:
        """As `worker`, it also answers `holds`."""
        with start_blocking_portal(name="handloom-leases") as portal:
            nats = await asyncio.wrap_future(portal.start_task_soon(connect, self._settings, 60))
            loop = asyncio.get_running_loop()
            nats.on_denial = lambda complaint: loop.call_soon_threadsafe(self._js.deny, complaint)
            if worker:
                await asyncio.wrap_future(portal.start_task_soon(self._answer, nats, worker))
            renewal = portal.start_task_soon(self._renew, nats)
            try:
                yield
            finally:
                renewal.cancel()
                portal.call(disconnect, nats)

    async def holds(self, nats: Client, worker: str, sequence: int) -> bool:
        """Whether that worker is alive, and has the message in hand."""
        seconds = min(_SECONDS_TO_ANSWER, self.seconds / 2)
        try:
            return bool((await nats.request(self._subject(worker), b"%d" % sequence, seconds)).data)
        except NatsError:
            return False

    async def _answer(self, nats: Client, worker: str) -> None:
        async def answer(asked: Msg) -> None:
            await asked.respond(b"held" if int(asked.data) in self.held.copy().values() else b"")

        await nats.subscribe(self._subject(worker), cb=answer)

    def _subject(self, worker: str) -> str:
        return Subjects(self._settings.tenant).under("lease", token(worker))

    async def _renew(self, nats: Client) -> None:
        while True:
            await asyncio.sleep(self.seconds / 3)
            if nats.is_connected:
                with suppress(NatsError, OSError):
                    for subject in self.held.copy():
                        await nats.publish(subject, b"+WPI")
