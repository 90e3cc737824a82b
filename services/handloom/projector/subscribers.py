"""The projector's FastStream apps: what it listens to, and how it refuses."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from faststream import FastStream
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError

from handloom.bus.broker import Broker, refusal
from handloom.bus.bus import Bus
from handloom.bus.nats_internals import stop_deliveries
from handloom.errors import HandloomError, UsageError
from handloom.projector.answers import QUERIES
from handloom_contracts.queries import PING, REBUILD, Query

_KINDS: dict[str, type[Query]] = {kind.name: kind for kind in QUERIES}


@asynccontextmanager
async def for_queries(bus: Bus, answer: Callable[[Query], Awaitable[bytes]]) -> AsyncIterator[None]:
    """One replica gets each query."""
    broker = Broker(bus)
    queries = broker.subscriber(bus.subjects.under("query", "*"), "projectors", max_workers=64)
    begun = 0

    @queries
    async def query(message: Msg) -> bytes:
        nonlocal begun
        begun += 1
        try:
            if not (kind := _KINDS.get(message.subject.rpartition(".")[2])):
                raise UsageError(f"There is no such query. Ask for one of: {', '.join(_KINDS)}.")
            return await answer(kind.model_validate_json(message.data or b"{}"))
        except (ValidationError, HandloomError) as error:
            return refusal(error, "query")

    async with FastStream(broker, logger=None):
        try:
            yield
        finally:
            # A subscriber that is stopping drops what arrives, and its sender would have to wait.
            subscription: Any = queries.subscription
            with suppress(NatsError, TimeoutError):
                async with asyncio.timeout(1):
                    await stop_deliveries(bus.nats, subscription)
                    while begun < subscription.delivered:  # noqa: ASYNC110
                        await asyncio.sleep(0.001)


def for_operators(bus: Bus, start_over: Callable[[], None]) -> FastStream:
    """Every replica gets these, caught up or not."""
    broker = Broker(bus)

    @broker.subscriber(bus.subjects.under(REBUILD))
    async def rebuild(message: Msg) -> bytes:
        start_over()
        return b"{}"

    @broker.subscriber(bus.subjects.under(PING))
    async def ping(message: Msg) -> bytes:
        return b"{}"

    return FastStream(broker, logger=None)
