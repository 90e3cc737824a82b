"""A FastStream broker on Handloom's own connection. No other file uses its private members."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from faststream import BaseMiddleware
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.errors import ConnectionClosedError
from pydantic import ValidationError
from pydantic_core import to_json

from handloom.bus.bus import Bus
from handloom.errors import HandloomError, UsageError, problems
from handloom_contracts.requests import Refusal

logger = logging.getLogger(__name__)


class _LogFailures(BaseMiddleware):
    """With its own log off, FastStream would say nothing of a handler that raises."""

    async def consume_scope(self, call_next: Callable[[Any], Awaitable[Any]], msg: Any) -> Any:
        try:
            return await call_next(msg)
        except Exception:
            logger.exception("A message on %s was not handled.", msg.raw_message.subject)
            raise


class Broker(NatsBroker):
    """Its handlers get nats-py's own messages. It declares no streams."""

    def __init__(self, bus: Bus) -> None:
        super().__init__(
            logger=None,
            decoder=_raw,
            apply_types=False,
            graceful_timeout=1,
            middlewares=[_LogFailures],
        )
        self.bus = bus

    async def open(self) -> None:
        """A subclass that is made before its bus sets `bus` here."""

    async def _connect(self) -> Client:
        await self.open()
        self.config.connect(self.bus.nats)
        return self.bus.nats

    async def stop(self, *error: Any, **named: Any) -> None:
        # The connection is the bus's to close.
        self._connection = None
        try:
            await super().stop(*error, **named)
        except* ConnectionClosedError:
            pass  # Its subscriptions ended with it.


def refusal(error: ValidationError | HandloomError, what: str) -> bytes:
    """The reply to a request that failed. `what` is the caller's word for the request."""
    if isinstance(error, ValidationError):
        error = UsageError(f"Correct the {what}: {problems(error)}")
    return to_json(Refusal(error=type(error).__name__, message=str(error)))


async def _raw(message: Any) -> Any:
    return message.raw_message
