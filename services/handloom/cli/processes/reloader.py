"""Keeps a team file's workers on its newest code that works."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

from watchfiles import PythonFilter, awatch

from handloom.cli import env_file
from handloom.cli.processes.children import Children
from handloom.cli.processes.file_summary import UNCACHED, FileSummary
from handloom.cli.processes.parent import GRACE
from handloom.cli.terminal.text import say
from handloom.client import Client
from handloom.errors import HandloomError
from handloom.gateway import address, listen
from handloom.models.endpoint import SCRIPTED
from handloom.redaction import redact
from handloom.teams.loading import import_root

_MOST_LISTED = 5
_PINNED = ("NATS_URL", "HANDLOOM_DATA", "HANDLOOM_TENANT")


class Reloader:
    def __init__(self, client: Client, target: str, *, scripted: bool) -> None:
        self._client, self._settings = client, client.settings
        self._target, self._scripted = target, scripted
        self._children, self._running = Children(), AsyncExitStack()
        self._summary: FileSummary | None = None
        self._changed = asyncio.Event()

    async def follow(self, file: Path) -> None:
        """Hosts the file, and reloads it when its project's code or `.env` changes."""
        _leave_dotenv_to_children()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._notice_changes(folder := _project_of(file), recursive=True))
            if not Path.cwd().is_relative_to(folder):
                group.create_task(self._notice_changes(Path.cwd(), recursive=False))
            try:
                while True:
                    await self._host_until_changed()
            finally:
                await self._stop()

    async def _notice_changes(self, folder: Path, *, recursive: bool) -> None:
        code = PythonFilter(extra_extensions=[".env"])
        async for _ in awatch(
            folder, watch_filter=code, recursive=recursive, ignore_permission_denied=True
        ):
            self._changed.set()

    async def _host_until_changed(self) -> None:
        self._changed.clear()
        try:
            await self._load()
            await self._children.during(self._changed.wait())
        except HandloomError as error:
            serves = "The last working version still serves" if self._summary else "Runs will wait"
            say(f"Error: {redact(str(error))}\n{serves} until you save a change.", err=True)
            await self._changed.wait()

    async def _load(self) -> None:
        """The new workers are ready before the old ones drain, so a mistake stops nothing."""
        summary = await FileSummary.of(self._target, self._settings.app, self._scripted)
        if self._summary and set(summary.teams).isdisjoint(self._summary.teams):
            # An app's name cannot be shared by files that have no team in common.
            await self._stop()
        if not (reloads := self._summary is not None):
            await self._announce_resumed(summary.app)
        commands, env = summary.workers, UNCACHED
        if self._scripted:
            with listen("127.0.0.1", 0) as spare:
                env = env | {SCRIPTED: address(spare)}
                provider = ["provider", f"--port={spare.getsockname()[1]}", "--", self._target]
            commands = commands | {"(script)": provider}
        children = Children(env, grace=self._settings.drain + GRACE)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(children)
            await children.start(commands)
            await self._stop()
            self._children, self._running, self._summary = children, stack.pop_all(), summary
        say(f"{'Reloaded' if reloads else 'Ready'}: {', '.join(summary.teams)}.")

    async def _stop(self) -> None:
        self._summary = None
        await self._running.aclose()

    async def _announce_resumed(self, app: str) -> None:
        threads, cursor = list[str](), None
        while True:
            page = await self._client.threads(status="running", cursor=cursor)
            threads += [thread.thread_id for thread in page.items if thread.app == app]
            if not (cursor := page.cursor):
                break
        if threads:
            more = f" and {len(threads) - _MOST_LISTED} more" if len(threads) > _MOST_LISTED else ""
            say(f"Resuming unfinished runs, on threads: {', '.join(threads[:_MOST_LISTED])}{more}.")


def _project_of(file: Path) -> Path:
    """The file can import from the current folder too, but a home folder is too large to watch."""
    root, here = import_root(file), Path.cwd()
    return here if root.is_relative_to(here) and not Path.home().is_relative_to(here) else root


def _leave_dotenv_to_children() -> None:
    """Unsets what `.env` set, so that children read it afresh. They stay on this server."""
    pinned = {name: os.environ.get(name, "") for name in _PINNED}
    for name, value in env_file.values().items():
        if os.environ.get(name) == value:
            os.environ.pop(name, None)
    os.environ.update(pinned)
