"""Publishes a reply's text as the model writes it."""

import asyncio
from contextlib import suppress

from nats.errors import Error as NatsError

from handloom.bus.bus import Bus
from handloom.redaction import redact_unfinished
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.facts import ModelStarted

_GATHER = 0.03
_LONGEST = 100_000


class Streamer:
    """What is still unsent when the call ends is dropped, as the stored reply follows at once."""

    def __init__(self, bus: Bus, call: Event[ModelStarted]) -> None:
        self._bus, self._call = bus, call
        self._written = self._sent = ""
        self._sent_whole = 0
        self._sender: asyncio.Task[None] | None = None

    @property
    def text(self) -> str:
        """As much of the reply so far as may be shown."""
        return redact_unfinished(self._written)

    def add(self, text: str) -> None:
        self._written += text
        self._sender = self._sender or asyncio.create_task(self._send())

    def close(self) -> None:
        if self._sender:
            self._sender.cancel()

    async def _send(self) -> None:
        call = self._call
        while not self._sent.startswith(text := self.text):
            offset = len(self._sent) if text.startswith(self._sent) else 0
            # Each time the text has doubled it is sent whole, for those who joined late.
            if 2 * self._sent_whole <= len(text) <= _LONGEST:
                offset, self._sent_whole = 0, len(text)
            delta = Delta.of(call, offset, text[offset : offset + _LONGEST])
            self._sent = text[: offset + _LONGEST]
            with suppress(NatsError, ValueError):
                body = delta.model_dump_json().encode()
                await self._bus.nats.publish(self._bus.subjects.deltas(call.thread), body)
            await asyncio.sleep(_GATHER)
        self._sender = None
