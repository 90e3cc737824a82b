"""Carries what user code tells its context in mid-step: streamed text, progress and usage."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from handloom.core.guards import HaltedError, SupersededError
from handloom.errors import UsageError
from handloom.models import Model, prices
from handloom.models.response.reply import Charge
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
        self._failure: Exception | None = None

    def stream(self, text: str) -> None:
        self._used = True
        self._loop.call_soon_threadsafe(self._show, text)

    def progress(self, text: str) -> None:
        self._used = True
        self._loop.call_soon_threadsafe(self._add, Progressed(text=text))

    def report(self, usage: Usage, model: str) -> None:
        self._used = True
        reported = Reported(usage=_priced(usage, model), model=model)
        self._loop.call_soon_threadsafe(self._add, reported)

    async def flush(self) -> None:
        """Returns when all that was said so far is stored, or raises why some of it is not."""
        if self._used:
            await asyncio.sleep(0)
            if self._writer and self._hurry:
                self._hurry.set()
                await asyncio.shield(self._writer)
            failure, self._failure = self._failure, None
            if failure:
                raise failure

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
                try:
                    await self._record(fact)
                except (HaltedError, SupersededError):
                    pass  # The step is ending, and will find that out by itself.
                except Exception as error:
                    self._failure = error
                if isinstance(fact, Progressed):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(hurry.wait(), _BETWEEN_NOTES)
        finally:
            self._writer = None


def _priced(usage: Usage, model: str) -> Usage:
    """Gives calls that came with no cost the list price of their model, if it has one."""
    calls = usage.unpriced_calls
    if not (model and usage.tokens and calls and calls == usage.model_calls):
        return usage
    try:
        listed = Model(model)
    except UsageError:
        return usage
    # Long prompts cost more per token, so a total must not be priced as one call.
    counts = {name: count for name, count in usage if name.endswith("_tokens")}
    typical = Usage(**{name: -(-count // calls) for name, count in counts.items()})
    if (cost := prices.cost(listed, [Charge(typical)], {})) is None:
        return usage
    cost *= usage.tokens / typical.tokens
    return usage.model_copy(update={"cost": cost, "unpriced_calls": 0})
