"""The server's time. Every process stamps events and judges deadlines by it, so they all agree."""

import time
from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, ClassVar

# Seconds that never jump when the clock is set, and that go on while a laptop sleeps.
_ticks = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """It starts at this machine's time, and moves only as far as the server's replies prove."""

    ahead: ClassVar[timedelta] = timedelta()
    """How far a test has moved this process's time past the server's."""

    def __init__(self) -> None:
        self._offset = time.time() - _ticks()

    def now(self) -> datetime:
        return datetime.fromtimestamp(_ticks() + self._offset, UTC) + Clock.ahead

    async def observe(self, request: Awaitable[dict[str, Any]]) -> dict[str, Any]:
        """Awaits an API reply. Its `ts` was stamped between the request and its arrival."""
        sent = _ticks()
        reply = await request
        if stamp := reply.get("ts"):
            server = datetime.fromisoformat(stamp).timestamp()
            self._offset = min(max(self._offset, server - _ticks()), server - sent)
        return reply
