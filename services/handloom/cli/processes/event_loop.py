"""Runs a command's async body: once with a connection, or as a service until it is stopped."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn, TypeVar

import uvloop

from handloom.bus.bus import Bus, open_bus
from handloom.cli.processes.parent import report_ready
from handloom.client import Client
from handloom.client.connecting import open_client
from handloom.errors import UnavailableError
from handloom.settings import Settings
from handloom.telemetry import configure_logging

T = TypeVar("T")


def with_client(body: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with open_client(Settings.read()) as client:
            return await body(client)

    return uvloop.run(connected())


def with_bus(body: Callable[[Bus], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with open_bus(Settings.read()) as bus:
            return await body(bus)

    return uvloop.run(connected())


def run_service(settings: Settings, body: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """SIGTERM or Ctrl-C cancels `body`, which then unwinds in order. A second one hurries it."""

    async def supervised() -> None:
        task = asyncio.create_task(body())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        # The loop would wait for its executor, where a tool may be stuck for good.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        if not task.cancelled():
            task.result()

    configure_logging(settings.log_format == "json")
    uvloop.run(supervised())


async def forever(watch: Callable[[], Awaitable[object]] | None = None) -> None:
    """A service calls this once it is ready for work. `watch` raises if it cannot go on."""
    # Cached threads are many small objects with no cycles, so frequent collection is wasted time.
    gc.freeze()
    gc.set_threshold(50_000)
    report_ready()
    await (watch or asyncio.Event().wait)()


async def watch_connection(client: Client) -> NoReturn:
    while client.closed is None:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    raise UnavailableError(
        f"NATS closed the connection for good ({client.closed}). See the server's log, and start "
        "this service again."
    )
