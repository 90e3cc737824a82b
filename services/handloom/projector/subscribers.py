"""The projector's FastStream apps: what it listens to, and how it refuses."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from faststream import FastStream
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError
from pydantic_core import to_json

from handloom.bus.broker import Broker
from handloom.bus.bus import Bus
from handloom.errors import HandloomError, problems
from handloom.projector.answers import QUERIES
from handloom_contracts.queries import PING, REBUILD, Query
from handloom_contracts.requests import Refusal

_KINDS: dict[str, type[Query]] = {kind.name: kind for kind in QUERIES}


@asynccontextmanager
async def for_queries(bus: Bus, answer: Callable[[Query], Awaitable[bytes]]) -> AsyncIterator[None]:
    """One replica gets each query."""
    broker = _broker(bus)
    queries = broker.subscriber(bus.subjects.under("query", "*"), "projectors", max_workers=64)
    begun = 0

    @queries
    async def query(message: Msg) -> bytes:
        nonlocal begun
        begun, error = begun + 1, "UsageError"
        try:
            if kind := _KINDS.get(message.subject.rpartition(".")[2]):
                return await answer(kind.model_validate_json(message.data or b"{}"))
            text = f"There is no such query. Ask for one of: {', '.join(_KINDS)}."
        except ValidationError as invalid:
            text = f"Correct the query: {problems(invalid)}"
        except HandloomError as refused:
            error, text = type(refused).__name__, str(refused)
        return to_json(Refusal(error=error, message=text))

    async with FastStream(broker, logger=None):
        try:
            yield
        finally:
            # A subscriber that is stopping drops what arrives, and its sender would have to wait.
            # nats-py's own `drain` would subscribe again after a reconnect, if it were cut short.
            subscription: Any = queries.subscription
            with suppress(NatsError, TimeoutError):
                async with asyncio.timeout(1):
                    await bus.nats._send_unsubscribe(subscription._id)
                    for _ in range(2):  # The first ping may overtake what is buffered.
                        await bus.nats.flush()
                    while begun < subscription.delivered:  # noqa: ASYNC110
                        await asyncio.sleep(0.001)


def for_operators(bus: Bus, start_over: Callable[[], None]) -> FastStream:
    """Every replica gets these, caught up or not."""
    broker = _broker(bus)

    @broker.subscriber(bus.subjects.under(REBUILD))
    async def rebuild(message: Msg) -> bytes:
        start_over()
        return b"{}"

    @broker.subscriber(bus.subjects.under(PING))
    async def ping(message: Msg) -> bytes:
        return b"{}"

    return FastStream(broker, logger=None)


def _broker(bus: Bus) -> Broker:
    async def raw(message: Any) -> Msg:
        undecoded: Msg = message.raw_message
        return undecoded

    return Broker(bus, decoder=raw, apply_types=False, graceful_timeout=1)
