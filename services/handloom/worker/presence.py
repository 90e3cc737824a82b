"""A worker's claims in the registry: its teams' and its app's names, its release, and its life."""

import asyncio
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from handloom.bus.bus import Bus
from handloom.bus.registry import Deployment, Replica
from handloom.core.inputs.adoption import state_shapes
from handloom.errors import ConflictError, UnavailableError
from handloom.teams.member import Node
from handloom.worker.host import Host
from handloom.worker.releases.rollout import Rollout
from handloom_contracts.events import FORMAT
from handloom_contracts.releases import Release


class Presence:
    def __init__(
        self, host: Host, nodes: Sequence[Node], thread: str | None, digest: str, *, local: bool
    ) -> None:
        self._registry, self._app = host.bus.registry, host.app
        self._releases, self._local = host.bus.releases(host.app.name), local
        self._release = Release(
            app=host.app.name,
            name=host.release,
            format=FORMAT,
            teams=tuple(team for _, team in sorted(host.app.teams.items())),
            nodes={name: node.traits.kind for name, node in host.app.nodes.items()},
        )
        self.replica = Replica(
            id=host.id,
            app=host.app.name,
            release=host.release,
            digest=digest,
            nodes=tuple(node.name for node in nodes),
            teams=tuple(host.app.teams),
            threads=None if thread is None else (thread,),
            host=socket.gethostname(),
            pid=os.getpid(),
        )
        self.rollout = Rollout(host.bus, self._release, self.replica, local=local)

    async def check(self, *, take_over: bool) -> None:
        """Refuses a worker that would harm what is deployed."""
        await self.check_whole()
        current, _ = await self._releases.current()
        for other in await self.rollout.live():
            if not self._app.teams.keys() & other.teams:
                raise ConflictError(
                    f"App {other.app!r} is already running, with other teams "
                    f"({', '.join(other.teams)}). Give this file another app name with --app."
                )
            is_peer = other.release == self._release.name and {*other.nodes} & {*self.replica.nodes}
            if is_peer and other.digest != self.replica.digest:
                raise self._name_taken("is running with other code")
            is_deployed = current and other.release == current.release and other.threads is None
            is_trial = self.replica.threads is not None and not self._local
            if is_trial and is_deployed and other.release != self._release.name:
                raise ConflictError(
                    f"App {other.app!r} is being served by release {other.release}, and this code "
                    "would take its place. Use `handloom submit`, or another HANDLOOM_TENANT."
                )
        known = await self._releases.get(self._release.name)
        if known and _contract(known) != _contract(self._release):
            raise self._name_taken("had other nodes or another state")
        for team in self._release.teams:
            await self._registry.claim(Deployment.of(self._release, team), take_over=take_over)

    def _name_taken(self, why: str) -> ConflictError:
        return ConflictError(
            f"Release {self._release.name!r} of app {self._app.name!r} {why}. Give this code "
            "another name with --release, or none, and a digest will name it."
        )

    async def join(self, *, latest: bool) -> None:
        """With `latest`, this release becomes current even if it has been so before."""
        releases, rollout = self._releases, self.rollout
        number = await releases.enrol(self.replica)
        known = await releases.get(self._release.name)
        release = self._release.model_copy(update={"number": known.number if known else number})
        if release != known:
            await releases.put(release)
        await self.announce()
        if self.replica.threads is not None:
            # A command that is killed is no crash of the app, and must not prevent a rollback.
            await releases.strike_off(self.replica)
        current, _ = await releases.current()
        is_first = not current and all(each.release for each in await rollout.live())
        if latest or is_first or self.replica.threads is not None:
            await releases.promote(release, newest=number if latest else release.number)
        await rollout.look()
        if rollout.is_current:
            await releases.deploy_teams()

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
            async with asyncio.timeout(1):
                # Both are sent at once, so a slow server cannot make this look like a crash.
                await asyncio.gather(
                    self._registry.withdraw(self.replica), self._releases.strike_off(self.replica)
                )
                # If it was the current release's last replica, the next one takes over now.
                await self.rollout.look()


async def release_name(bus: Bus, app: str, digest: str, thread: str | None) -> str:
    """The digest. But a command for one thread joins a named release that runs the same code."""
    replicas = await bus.registry.replicas() if thread else []
    same = (each.release for each in replicas if (each.app, each.digest) == (app, digest))
    return next(same, None) or digest


def _contract(release: Release) -> object:
    """What a run relies on while it stays on one release."""
    return release.nodes, state_shapes(release)
