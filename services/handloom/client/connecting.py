"""Opens a client."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import Any

from anyio.from_thread import start_blocking_portal

from handloom.bus.bus import open_bus
from handloom.client.blocking import BlockingClient
from handloom.client.client import Client
from handloom.engine.engine import start_engine
from handloom.settings import Settings
from handloom.telemetry import Telemetry


@asynccontextmanager
async def open_client(settings: Settings, *, wait: float = 0) -> AsyncIterator[Client]:
    telemetry = Telemetry()
    try:
        async with open_bus(settings, wait=wait) as bus:
            yield Client(await start_engine(bus, "client", telemetry.record))
    finally:
        telemetry.close()


class Connection:
    """Gives a `Client` to `async with`, and a `BlockingClient` to `with`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._async, self._blocking = AsyncExitStack(), ExitStack()

    async def __aenter__(self) -> Client:
        return await self._async.enter_async_context(open_client(self._settings))

    async def __aexit__(self, *_: Any) -> None:
        await self._async.aclose()

    def __enter__(self) -> BlockingClient:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            client = stack.enter_context(portal.wrap_async_context_manager(self))
            self._blocking = stack.pop_all()
        return BlockingClient(portal, client)

    def __exit__(self, *error: Any) -> None:
        self._blocking.__exit__(*error)


def connect(url: str | None = None, *, tenant: str | None = None) -> Connection:
    """To `url`, or `NATS_URL`, or else the local server, which is started if need be."""
    return Connection(Settings.read(nats_url=url, tenant=tenant))
