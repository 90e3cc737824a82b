"""A subscription's consumers on the server.

An ordered one has a consumer for each lane, with one event in flight. A subject does not say which
lane its thread is in, so every lane is sent every event, and skips those of the others.
"""

import secrets
from contextlib import suppress
from typing import Any
from zlib import crc32

from handloom.bus.bus import Bus
from handloom.bus.jetstream import RefusedError, Stored
from handloom.bus.jetstream.channel import tolerating
from handloom.bus.queue import consumer_name
from handloom.errors import ConflictError
from handloom_contracts.subjects import EventSubject, token

_EXISTS = 10148
_LONGEST_PREFIX = 240
_ABANDONED_AFTER = 300


class Consumers:
    """`lanes` is 0 if order does not matter."""

    def __init__(self, bus: Bus, name: str | None, lanes: int) -> None:
        self._bus, self._name, self._lanes = bus, name, lanes
        # A node's address has one `~`, so these names are never a node's.
        prefix = f"subscription~{token(name)}" if name else f"listener~{secrets.token_hex(8)}"
        prefix = consumer_name(prefix, _LONGEST_PREFIX)
        self.names = [f"{prefix}~{lane}" for lane in range(lanes or 1)]
        self.resent = f"{prefix}~resent"

    def lane_of(self, stored: Stored) -> int:
        return crc32(EventSubject.parse(stored.subject).thread.encode()) % len(self.names)

    async def agree(self, filters: list[str], from_start: bool) -> dict[str, Any]:
        """The config of every lane. The first replica ever to start decides where they begin."""
        js, stream, first = self._bus.js, self._bus.log.stream, self.names[0]
        last = 0 if from_start else (await self._bus.log.extent()).last
        config = {
            "filter_subjects": filters,
            "ack_policy": "explicit",
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": last + 1,
            "max_ack_pending": 1 if self._lanes else 100_000,
            "inactive_threshold": 0 if self._name else _ABANDONED_AFTER * 10**9,
            "metadata": {"lanes": str(self._lanes)},
        }
        with tolerating(_EXISTS):
            await js.put_consumer(stream, config | {"durable_name": first}, new=True)
        existing = (await js.manager.consumer_info(stream, first)).config
        if (lanes := int(existing.metadata["lanes"])) != self._lanes:
            was = f"ordered=True, lanes={lanes}" if lanes else "ordered=False"
            raise ConflictError(
                f"Subscription {self._name!r} was made with {was}, and a change would skip or "
                "repeat events. Keep that, or give it a new name."
            )
        return config | {"opt_start_seq": existing.opt_start_seq}

    async def delete(self) -> None:
        for name in self.names:
            with suppress(RefusedError):
                await self._bus.js.manager.delete_consumer(self._bus.log.stream, name)
