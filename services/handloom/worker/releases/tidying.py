"""Removes what an app's departed releases have left behind. It touches no other app's entries."""

from collections.abc import Callable

from handloom.bus.bus import Bus
from handloom.worker.releases.rollout import Rollout
from handloom_contracts.subjects import address

REMEMBERED = 50
"""Of an app's releases. One that is older counts as new if it comes up again."""


class Tidying:
    def __init__(self, bus: Bus, rollout: Rollout, has_consumers: Callable[[], bool]) -> None:
        self._has_consumers = has_consumers
        self._bus, self._rollout, self._store = bus, rollout, rollout.store
        self._tidied: set[str | None] | None = None
        """The releases that were present when it last tidied."""

    async def tidy(self) -> None:
        rollout = self._rollout
        # This worker's consumers begin where the old ones stand, so they must exist first.
        if not rollout.is_current or not self._has_consumers():
            self._tidied = None
            return
        # A worker of Handloom 0.1, or one that died as it chose, may have left other teams.
        await self._store.deploy_teams()
        if self._tidied == {each.release for each in rollout.present}:
            return
        await rollout.look()
        if rollout.is_current:
            present = {each.release for each in rollout.present}
            await self._remove_all_but(present)
            self._tidied = present

    async def _remove_all_but(self, present: set[str | None]) -> None:
        bus, app, releases = self._bus, self._store.app, await self._store.all()
        gone = [name for name in (None, *(each.name for each in releases)) if name not in present]
        for node in self._rollout.replica.nodes:
            await bus.log.remove_consumers(address(app, node), gone)
        for release in releases[:-REMEMBERED]:
            if release.name in gone:
                for node in release.nodes.keys() - self._rollout.release.nodes.keys():
                    await bus.log.remove_consumers(address(app, node), [release.name])
                await self._store.forget(release)
        declared = {team.name for team in self._rollout.release.teams}
        for deployment in await bus.registry.teams():
            is_dropped = deployment.app == app and deployment.team.name not in declared
            if is_dropped and deployment.release not in present:
                await bus.registry.undeploy(deployment)
