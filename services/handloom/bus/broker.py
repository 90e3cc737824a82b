"""A FastStream broker on Handloom's own connection, so that there is one way to connect."""

from typing import Any

from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.errors import ConnectionClosedError

from handloom.bus.bus import Bus


class Broker(NatsBroker):
    """Declare its streams with `declare=False`: FastStream would overwrite their settings."""

    def __init__(self, bus: Bus, **options: Any) -> None:
        super().__init__(logger=None, **options)
        self.bus = bus

    async def _connect(self) -> Client:
        self.config.connect(self.bus.nats)
        return self.bus.nats

    async def stop(self, *error: Any, **named: Any) -> None:
        # The connection is the bus's to close.
        self._connection = None
        try:
            await super().stop(*error, **named)
        except* ConnectionClosedError:
            pass  # Its subscriptions ended with it.
