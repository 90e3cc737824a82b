"""Keeps a team file's workers on its newest code that works."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

from dotenv import dotenv_values
from watchfiles import PythonFilter, awatch

from handloom.cli.children import Children
from handloom.cli.lifeline import GRACE
from handloom.cli.outline import UNCACHED, Outline
from handloom.cli.terminal.text import say
from handloom.client import Client
from handloom.errors import HandloomError
from handloom.gateway import address, listen
from handloom.models.endpoint import SCRIPTED

_NAMED = 5
_PINNED = ("NATS_URL", "HANDLOOM_DATA", "HANDLOOM_TENANT")


class Reloader:
    def __init__(self, client: Client, target: str, *, scripted: bool) -> None:
        self._client, self._settings = client, client.bus.settings
        self._target, self._scripted = target, scripted
        self._children, self._running = Children(), AsyncExitStack()
        self._outline: Outline | None = None
        self._changed = asyncio.Event()

    async def follow(self, folder: Path) -> None:
        """Hosts the file, and reloads it when code or `.env` in `folder` changes."""
        _leave_dotenv_to_children()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._notice_changes(folder))
            try:
                while True:
                    await self._host_until_changed()
            finally:
                await self._stop()

    async def _notice_changes(self, folder: Path) -> None:
        code = PythonFilter(extra_extensions=[".env"])
        async for _ in awatch(folder, watch_filter=code, ignore_permission_denied=True):
            self._changed.set()

    async def _host_until_changed(self) -> None:
        self._changed.clear()
        try:
            await self._load()
            await self._children.during(self._change())
        except HandloomError as error:
            serves = "The last working version still serves" if self._outline else "Runs will wait"
            say(f"Error: {error}\n{serves} until you save a change.", err=True)
            await self._change()

    async def _change(self) -> None:
        await self._changed.wait()

    async def _load(self) -> None:
        """The new workers are ready before the old ones drain, so a mistake stops nothing."""
        outline = await Outline.of(self._target, self._settings.app, self._scripted)
        if self._outline and set(outline.teams).isdisjoint(self._outline.teams):
            # An app's name cannot be shared by files that have no team in common.
            await self._stop()
        if not (reloads := self._outline is not None):
            await self._announce_resumed(outline.app)
        commands, env = outline.workers, UNCACHED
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
            self._children, self._running, self._outline = children, stack.pop_all(), outline
        say(f"{'Reloaded' if reloads else 'Ready'}: {', '.join(outline.teams)}.")

    async def _stop(self) -> None:
        self._outline = None
        await self._running.aclose()

    async def _announce_resumed(self, app: str) -> None:
        threads, cursor = list[str](), None
        while True:
            page = await self._client.threads(status="running", cursor=cursor)
            threads += [thread.thread_id for thread in page.items if thread.app == app]
            if not (cursor := page.cursor):
                break
        if threads:
            more = f" and {len(threads) - _NAMED} more" if len(threads) > _NAMED else ""
            say(f"Resuming unfinished runs, on threads: {', '.join(threads[:_NAMED])}{more}.")


def _leave_dotenv_to_children() -> None:
    """Each child then reads `.env` as it is now, but cannot be led by it to another server."""
    pinned = {name: os.environ.get(name, "") for name in _PINNED}
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        if os.environ.get(name) == value:
            os.environ.pop(name, None)
    os.environ.update(pinned)
