"""Runs a projector, as a service or for a moment, and rebuilds whichever ones there are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing

from handloom.bus.bus import SERVICE_WAIT, Bus, open_bus
from handloom.client.listing import ask, tell_projectors
from handloom.errors import UnavailableError
from handloom.projector.projector import Projector
from handloom.settings import Settings
from handloom.telemetry import Telemetry
from handloom_contracts.queries import PING, REBUILD, Page, ThreadsQuery, ThreadSummary


@asynccontextmanager
async def hosting(settings: Settings) -> AsyncIterator[Projector]:
    """The service. It sits out any outage."""
    with closing(Telemetry()) as telemetry:
        async with open_bus(settings, wait=SERVICE_WAIT, patience=None) as bus:
            projector = Projector(bus)
            telemetry.gauge(
                "handloom.projector.lag",
                "{event}",
                "Stored events that the projector has yet to read.",
                lambda: [(projector.lag, {"handloom.tenant": settings.tenant})],
            )
            async with _running(projector):
                yield projector


def projecting(bus: Bus) -> AbstractAsyncContextManager[Projector]:
    """Queries are answered while this block lasts.

    If another projector has this data folder, that one answers and this one stands by.
    """
    return _running(Projector(bus))


@asynccontextmanager
async def _running(projector: Projector) -> AsyncIterator[Projector]:
    bus = projector.bus
    try:
        async with asyncio.TaskGroup() as group:
            running = group.create_task(projector.run())
            while not (projector.ready or (projector.standing_by and await _answered(bus))):
                await asyncio.wait([running], timeout=0.01)
            yield projector
            running.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def rebuild(bus: Bus) -> None:
    """Every live projector starts over, or else this data folder's database is built here.

    Returns when queries are answered again.
    """
    if not await tell_projectors(bus, REBUILD):
        projector = Projector(bus)
        projector.start_over()
        async with _running(projector):
            return
    while not await _answered(bus):
        if not await tell_projectors(bus, PING):
            raise UnavailableError("The projector stopped. It will go on when it is started.")


async def _answered(bus: Bus) -> bool:
    try:
        await ask(bus, Page[ThreadSummary], ThreadsQuery, limit=1)
    except UnavailableError:
        return False
    return True
