"""Starts `handloom` commands as child processes, and keeps them running."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

import click

from handloom.cli.processes.parent import GRACE
from handloom.cli.terminal.text import plain
from handloom.errors import HandloomError, UsageError
from handloom.redaction import redact
from handloom.teams.app import App

Commands = Mapping[str, Sequence[str]]
"""Each child's name, and its arguments to `handloom`."""
Relay = Callable[[str, str], None]
"""Takes a child's name and a line that it printed."""

_PROGRAM = "import handloom.cli.processes.parent as p; p.attach(); import handloom.__main__"
_LAUNCH = [sys.executable, "-P", "-u", "-c", _PROGRAM]
_ERROR = "Error: "


def workers(target: str, app: App, *options: str) -> dict[str, list[str]]:
    """One `serve` for each of the app's services. `target` is `FILE` or `FILE:NAME`."""
    serve = ["serve", f"--app={app.name}", *options]
    return {name: [*serve, f"--only={name}", "--", target] for name in app.services()}


def to_stderr(name: str, line: str) -> None:
    click.echo(plain(f"{name} | {redact(line)}"), err=True)


class Children:
    """Stops them all at the end of its block. They also stop if this process is killed.

    async with Children() as children:
        await children.start(workers(file, app) | {"projector": ["projector"]})
        await children.watch()
    """

    def __init__(
        self,
        env: Mapping[str, str] | None = None,
        relay: Relay = to_stderr,
        *,
        grace: float = GRACE,
    ) -> None:
        """`env` is added to this process's environment. A child has `grace` seconds to stop."""
        self._env, self._relay, self._grace = dict(env or {}), relay, grace
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._failures: asyncio.Queue[HandloomError] = asyncio.Queue()
        self.pids: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop(self._tasks)

    async def start(self, commands: Commands) -> None:
        """Returns when all are ready. If one fails, all of these are stopped and it is raised."""
        await self.stop(commands)
        ready = {name: asyncio.Event() for name in commands}
        for name, arguments in commands.items():
            self._tasks[name] = asyncio.create_task(self._supervise(name, arguments, ready[name]))
        waiting = asyncio.gather(*(event.wait() for event in ready.values()))
        failing = asyncio.create_task(self._failures.get())
        try:
            await asyncio.wait([waiting, failing], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        finally:
            for event in ready.values():
                event.set()
            failed = not failing.cancel()
        if failed:
            await self.stop(commands)
            self._failures = asyncio.Queue()  # The others tend to fail for the same reason.
            raise failing.result()

    async def stop(self, names: Iterable[str]) -> None:
        tasks = [self._tasks.pop(name) for name in list(names) if name in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def watch(self) -> None:
        """A child that dies is started again. This raises when one then fails to get ready."""
        raise await self._failures.get()

    async def during(self, work: Awaitable[object]) -> None:
        """Does `work`, unless a child fails for good first."""
        try:
            async with asyncio.TaskGroup() as group:
                watching = group.create_task(self.watch())
                await work
                watching.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _supervise(self, name: str, arguments: Sequence[str], ready: asyncio.Event) -> None:
        try:
            while True:
                ending = await self._run(name, arguments, ready)
                self._relay(name, f"{ending} Starting it again.")
                await asyncio.sleep(0.5)
        except HandloomError as error:
            self._failures.put_nowait(error)
        except OSError as error:
            self._failures.put_nowait(HandloomError(f"Cannot start {name}: {error}."))

    async def _run(self, name: str, arguments: Sequence[str], ready: asyncio.Event) -> str:
        """Runs a child to its end, and says how it ended. Raises if it was never ready."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *_LAUNCH,
                    str(theirs.fileno()),
                    *arguments,
                    env=os.environ | self._env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    # Ctrl-C is the parent's to handle: it may need its children a little longer.
                    start_new_session=True,
                )
            self.pids[name] = process.pid
            ours.setblocking(False)
            printing = asyncio.create_task(self._read(name, process))
            try:
                if was_ready := await asyncio.get_running_loop().sock_recv(ours, 1):
                    ready.set()
                await process.wait()
            finally:
                del self.pids[name]
                await _end(process, self._grace)
                await asyncio.wait([printing], timeout=1)
                error = "" if printing.cancel() else printing.result()
        ending = error or f"The process of {name} ended with status {process.returncode}."
        if not was_ready:
            raise (UsageError if process.returncode == 2 else HandloomError)(ending)
        return ending

    async def _read(self, name: str, process: asyncio.subprocess.Process) -> str:
        """Relays the child's output, but for a last line that is an error, which it returns."""
        error = ""
        while process.stdout and not process.stdout.at_eof():
            try:
                line = (await process.stdout.readline()).decode(errors="replace").rstrip()
            except ValueError:
                line = "(a line too long to show)"
            if line and error:
                self._relay(name, error)
                error = ""
            if line.startswith(_ERROR):
                error = line
            elif line:
                self._relay(name, line)
        return error.removeprefix(_ERROR)


async def _end(process: asyncio.subprocess.Process, grace: float) -> None:
    """Ends the child, and whatever it has started."""
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), grace)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    await process.wait()
