"""Carries what user code tells its context in mid-step: streamed text, progress and usage."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from handloom.core.guards import HaltedError, SupersededError
from handloom_contracts.facts import Fact, Progressed, Reported
from handloom_contracts.messages import Usage

_BETWEEN_NOTES = 0.2
"""Seconds. Of the notes of progress that come faster, only the latest is stored."""


class LiveOutlet:
    """Its methods may be called from any thread, and never wait."""

    def __init__(
        self, record: Callable[[Fact], Awaitable[None]], show: Callable[[str], None]
    ) -> None:
        self._loop, self._record, self._show = asyncio.get_running_loop(), record, show
        self._waiting: list[Fact] = []
        self._writer: asyncio.Task[None] | None = None
        self._hurry: asyncio.Event | None = None
        self._used = False

    def stream(self, text: str) -> None:
        self._used = True
        self._loop.call_soon_threadsafe(self._show, text)

    def progress(self, text: str) -> None:
        self._used = True
        self._loop.call_soon_threadsafe(self._add, Progressed(text=text))

    def report(self, usage: Usage, model: str) -> None:
        self._used = True
        self._loop.call_soon_threadsafe(self._add, Reported(usage=usage, model=model))

    async def flush(self) -> None:
        """Returns when all that was said so far is stored."""
        if self._used:
            await asyncio.sleep(0)
            if self._writer and self._hurry:
                self._hurry.set()
                await asyncio.shield(self._writer)

    def _add(self, fact: Fact) -> None:
        if isinstance(fact, Progressed):
            self._waiting = [each for each in self._waiting if not isinstance(each, Progressed)]
        self._waiting.append(fact)
        if not self._writer:
            self._hurry = asyncio.Event()
            self._writer = asyncio.create_task(self._write(self._hurry))

    async def _write(self, hurry: asyncio.Event) -> None:
        try:
            while self._waiting:
                fact = self._waiting.pop(0)
                # The step is ending, and will find that out by itself.
                with suppress(HaltedError, SupersededError):
                    await self._record(fact)
                if isinstance(fact, Progressed):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(hurry.wait(), _BETWEEN_NOTES)
        finally:
            self._writer = None
