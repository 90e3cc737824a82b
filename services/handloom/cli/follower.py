"""Follows one run until it ends or waits: shows it, asks its questions and reports its result."""

import asyncio
import shlex
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from rich.text import Text

from handloom.cli.processes.event_loop import run_service
from handloom.cli.terminal import transcript
from handloom.cli.terminal.display import Display, Screen
from handloom.cli.terminal.prompts import RequestPrompt
from handloom.cli.terminal.text import print_json, reserve_stdout
from handloom.client import Client
from handloom.core.views.results import Result
from handloom.errors import HandloomError, UsageError
from handloom.settings import Settings
from handloom_contracts.requests import StartRequest

_EXIT = {"completed": 0, "failed": 1, "cancelled": 1, "waiting": 3, "incomplete": 4}
_HIGHER_LIMIT = {"max_turns": " --limit NAME=N", "max_steps": " --max-steps N"}
_INTERRUPTED = 130
_CANCEL_SECONDS = 10
_STALL_SECONDS = 2


class Follower:
    def __init__(self, *, as_json: bool, wait: bool = False) -> None:
        """Create it before loading the user's code, so that what that prints stays out of JSON."""
        self._json = reserve_stdout() if as_json else None
        self.screen = Screen(stderr=as_json)
        self._display, self._wait = Display(self.screen), wait
        self._exit, self._noted = _INTERRUPTED, set[str]()
        self.resume: list[str] | None = None
        """The arguments of the command that hosts the run, if no service does."""

    def main(self, settings: Settings, body: Callable[[], Coroutine[Any, Any, None]]) -> NoReturn:
        run_service(settings, body)
        sys.exit(self._exit)

    async def follow_or_cancel(
        self, client: Client, thread: str, run: str | None, request: StartRequest | None = None
    ) -> None:
        """Starts `request`, if there is one, and follows the run. Ctrl-C cancels it."""
        try:
            if request:
                await client.submit(request)
            await self.follow(client, thread, run)
        except asyncio.CancelledError:
            self.screen.line()
            self.screen.note("Cancelling the run.")
            with suppress(HandloomError, TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    with suppress(UsageError):  # It has just ended.
                        await client.cancel(thread, run, "It was interrupted at the terminal.")
                    await self._stream(client, thread, run, wait=True)
                    await self._report(client, await client.result(thread, run))
            self._exit = _INTERRUPTED
            raise

    async def follow(self, client: Client, thread: str, run: str | None) -> None:
        asks = sys.stdin is not None and sys.stdin.isatty() and self.screen.is_terminal
        while True:
            await self._stream(client, thread, run, wait=self._wait and not asks)
            result = await client.result(thread, run)
            if result.status != "waiting" or not asks:
                break
            # With nothing to ask, the run waits for a signal or a time.
            if not (requests := await client.requests(thread)):
                asks = False
            for request in requests:
                asks = asks and await RequestPrompt(client, self.screen, request).ask()
        await self._report(client, result)

    async def _stream(self, client: Client, thread: str, run: str | None, *, wait: bool) -> None:
        explaining = asyncio.create_task(self._explain(client, thread))
        try:
            with self._display.live():
                async for news in client.stream(thread, run, wait=wait):
                    self._display.take(news)
        finally:
            explaining.cancel()

    async def _explain(self, client: Client, thread: str) -> None:
        """Says, once each, why a run may seem to hang."""
        kinds = {"no_replica", "queued", "back_off"}
        if self._wait:
            kinds |= {"approval", "question", "outcome_unknown", "signal", "sleep"}
        while True:
            await asyncio.sleep(_STALL_SECONDS)
            with suppress(HandloomError):
                for wait in await client.why(thread):
                    if wait.kind in kinds and wait.text not in self._noted:
                        self._noted.add(wait.text)
                        self.screen.note(wait.text)

    async def _report(self, client: Client, result: Result) -> None:
        screen, thread = self.screen, result.thread_id
        # A queued run waits for the requests of the run before it.
        requests = await client.requests(thread) if result.status == "waiting" else []
        screen.show(transcript.ending(result))
        for request in requests:
            screen.show([*transcript.asked(request), *transcript.answers(request)])
        if result.status == "failed":
            screen.show([Text("\nTo try again from where it stopped:")])
            screen.show([transcript.command(shlex.join(["retry", thread]))])
        if result.status == "incomplete":
            higher = _HIGHER_LIMIT.get(result.stop_reason or "", "")
            screen.show([Text("\nTo go on from where it was cut off:")])
            screen.show([transcript.command(shlex.join(["retry", thread]) + higher)])
        if self.resume and result.status in ("waiting", "failed", "incomplete"):
            again = shlex.join([*self.resume, "--thread", thread])
            screen.show([Text("Then continue the run:"), transcript.command(again)])
        if self._json:
            parts = {"media", "files", "native", "blob", "calls", "call_id"}
            bulk = {"messages": {"__all__": parts}}
            fields = result.model_dump(mode="json", exclude=bulk)
            print_json(fields | {"requests": requests}, self._json)
        self._exit = _EXIT[result.status]
