"""When a provider tells one replica to slow down, all that use the model do."""

import random
import time
from contextlib import suppress

from nats.errors import Error as NatsError
from pydantic import Field

from handloom.bus.bus import Bus
from handloom.models import Model
from handloom_contracts.values import Value


class Notice(Value):
    key: str
    seconds: float = Field(ge=0, le=86400)


class Backoff:
    def __init__(self, bus: Bus) -> None:
        self._nats = bus.nats
        self.subject = bus.subjects.under("backoff")
        self._until: dict[str, float] = {}

    def remaining(self, model: Model) -> float:
        """With jitter, so that those who waited together do not return together."""
        if not self._until:
            return 0
        left = self._until.get(model.backoff_key, 0) - time.monotonic()
        return left + random.uniform(0, 0.25) if left > 0 else 0

    async def share(self, model: Model, seconds: float) -> None:
        notice = Notice(key=model.backoff_key, seconds=seconds)
        self.heed(notice)
        with suppress(NatsError):
            await self._nats.publish(self.subject, notice.model_dump_json().encode())

    def heed(self, notice: Notice) -> None:
        until = time.monotonic() + notice.seconds
        self._until[notice.key] = max(until, self._until.get(notice.key, 0))
