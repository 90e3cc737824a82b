"""Puts a run's requests to the person at the terminal."""

import asyncio
import os
import select
import sys
import termios

from rich.text import Text

from handloom.cli.parsing import arguments_of
from handloom.cli.terminal import transcript
from handloom.cli.terminal.display import Screen
from handloom.client import Client
from handloom.client.signed_answers import NoKeyError
from handloom.core.views.requests import Request
from handloom.errors import ConflictError, UsageError
from handloom_contracts.facts import AUDIENCES

_FULL_LINE = 4096
"""Linux drops what is typed on one line beyond this many bytes."""


class _ClosedError(Exception):
    """The request was answered elsewhere, or it timed out."""


class RequestPrompt:
    def __init__(self, client: Client, screen: Screen, request: Request) -> None:
        self._client, self._screen, self._request = client, screen, request
        self._ids = request.thread_id, request.id

    async def ask(self) -> bool:
        """False if it cannot be answered here, or the person leaves it for later with Ctrl-D."""
        if self._request.approver not in AUDIENCES:
            return False
        self._screen.show(transcript.asked(self._request))
        # What was typed before the request was shown is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        while True:
            try:
                await self._answer()
            except (_ClosedError, ConflictError):
                self._screen.line()
                self._screen.note("That request is no longer open.")
            except NoKeyError as error:
                self._screen.note(str(error))
                return False
            except UsageError as error:
                self._screen.note(str(error))
                continue
            except EOFError:
                self._screen.line()
                return False
            return True

    async def _answer(self) -> None:
        client, ids = self._client, self._ids
        if self._request.kind == "question":
            await client.resolve(*ids, await self._line("Your answer:"))
            return
        approval = self._request.kind == "approval"
        prompt = "Approve? [y]es, [n]o, [e]dit:" if approval else "[s]upply, [a]gain or [f]ail:"
        match approval, (await self._line(prompt)).lower():
            case (True, "y" | "yes") | (False, "a" | "again"):
                await client.approve(*ids)
            case (True, "n" | "no") | (False, "f" | "fail"):
                await client.reject(*ids, await self._line("Reason, if any:"))
            case True, "e" | "edit":
                edited = arguments_of(await self._line("All arguments, as JSON:"))
                await client.approve(*ids, edited)
            case False, "s" | "supply":
                await client.resolve(*ids, await self._line("The call's result:"))
            case _:
                raise UsageError("Type one of those letters, or Ctrl-D to answer later.")

    async def _line(self, prompt: str) -> str:
        self._screen.print(Text(f"{prompt} ", "bold"), end="")
        while not (await asyncio.to_thread(select.select, [sys.stdin], [], [], 0.5))[0]:
            still_open = await self._client.requests(self._request.thread_id)
            if all(request.id != self._request.id for request in still_open):
                raise _ClosedError
        if not (line := os.read(sys.stdin.fileno(), 1 << 16)):
            raise EOFError
        if len(line) >= _FULL_LINE:
            raise UsageError(
                "The terminal has cut that line short. Press Ctrl-D, and answer with the command "
                "that is then shown."
            )
        return line.decode(errors="replace").strip()
