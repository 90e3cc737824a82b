"""A worker's claims in the registry: its teams' names, its app's name, and that it is alive."""

import asyncio
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from handloom.bus.registry import Deployment, Replica
from handloom.errors import ConflictError, UnavailableError
from handloom.teams.member import Node
from handloom.worker.host import Host
from handloom_contracts.events import FORMAT


class Presence:
    def __init__(self, host: Host, nodes: Sequence[Node], thread: str | None) -> None:
        self._registry, self._app = host.bus.registry, host.app
        self.replica = Replica(
            id=host.id,
            app=host.app.name,
            nodes=tuple(node.name for node in nodes),
            teams=tuple(host.app.teams),
            threads=None if thread is None else (thread,),
            host=socket.gethostname(),
            pid=os.getpid(),
        )

    async def claim(self, *, take_over: bool) -> None:
        await self.check_whole()
        for other in await self._registry.replicas():
            if other.app == self._app.name and not self._app.teams.keys() & other.teams:
                raise ConflictError(
                    f"App {other.app!r} is already running, with other teams "
                    f"({', '.join(other.teams)}). Give this file another app name with --app."
                )
        for team in self._app.teams.values():
            await self._registry.deploy(
                Deployment(app=self._app.name, team=team, format=FORMAT), take_over=take_over
            )
        await self.announce()

    async def check_whole(self) -> None:
        if await self._registry.restoring():
            raise ConflictError(
                "This tenant is being restored. Wait for `handloom restore`, or repeat it if it "
                "was cut off, and then start workers."
            )

    async def announce(self) -> None:
        await self._registry.announce(self.replica)

    async def withdraw(self) -> None:
        with suppress(TimeoutError, UnavailableError):
            await asyncio.wait_for(self._registry.withdraw(self.replica), 1)
