"""Publishes a reply's text as it is written."""

import asyncio
from contextlib import suppress
from weakref import WeakKeyDictionary, WeakSet

from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from handloom.bus.bus import Bus
from handloom.redaction import redact_unfinished
from handloom_contracts.deltas import Delta

_GATHER = 0.03
_LONGEST = 100_000

_writing: "WeakKeyDictionary[Bus, WeakSet[Streamer]]" = WeakKeyDictionary()
"""Each connection's open streamers. They share one subscription, on which new readers ask."""


class Streamer:
    """What is still unsent when the call ends is dropped, as the stored reply follows at once."""

    def __init__(self, bus: Bus, thread: str, blank: Delta) -> None:
        """`blank` says whose reply this is."""
        self._bus, self._subject, self._blank = bus, bus.subjects.deltas(thread), blank
        self._joins = bus.subjects.joins(thread)
        self._written = self._sent = ""
        self._sent_whole = 0
        self._sender: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def text(self) -> str:
        """As much of the reply so far as may be shown."""
        return redact_unfinished(self._written)

    def add(self, text: str) -> None:
        self._written += text
        if not self._sender and not self._closed:
            self._sender = asyncio.create_task(self._send())

    def resend(self, subject: str) -> None:
        """Sends the text again from its start, if a reader of its own thread asked."""
        if subject == self._joins:
            self._sent = ""
            self.add("")

    def close(self) -> None:
        self._closed = True
        if self._sender:
            self._sender.cancel()

    async def _send(self) -> None:
        if not self._sent_whole:
            with suppress(NatsError):
                (await _streamers_of(self._bus)).add(self)
        while not self._sent.startswith(text := self.text):
            offset = len(self._sent) if text.startswith(self._sent) else 0
            # Each time the text has doubled it is sent whole, for readers who lost a piece.
            if 2 * self._sent_whole <= len(text) <= _LONGEST:
                offset, self._sent_whole = 0, len(text)
            delta = self._blank.model_copy(
                update={"offset": offset, "text": text[offset : offset + _LONGEST]}
            )
            self._sent = text[: offset + _LONGEST]
            with suppress(NatsError, ValueError):
                body = delta.model_dump_json().encode()
                await self._bus.nats.publish(self._subject, body)
            await asyncio.sleep(_GATHER)
        self._sender = None


async def _streamers_of(bus: Bus) -> WeakSet[Streamer]:
    if bus not in _writing:
        streamers = _writing[bus] = WeakSet()

        async def resend(join: Msg) -> None:
            for streamer in streamers:
                streamer.resend(join.subject)

        # The reply that began this may end first, and the others need the subscription too.
        await asyncio.shield(bus.nats.subscribe(bus.subjects.joins(None), cb=resend))
    return _writing[bus]
