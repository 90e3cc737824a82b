"""A worker's view of its app's releases. Every replica applies the same rules, and none leads."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable

from handloom.bus.bus import Bus
from handloom.bus.registry import HEARTBEAT, Replica
from handloom.core.rollout import Fleet, is_whole, successor
from handloom_contracts.releases import Release

logger = logging.getLogger(__name__)

_LOOK_DURING_ROLLOUT = 0.5
_OUTAGE = 2 * HEARTBEAT
"""After so long with no look, it may have been NATS or this process that was away."""


class Rollout:
    period = _LOOK_DURING_ROLLOUT

    def __init__(self, bus: Bus, release: Release, replica: Replica, *, local: bool) -> None:
        self.release, self.replica, self.store = release, replica, bus.releases(release.app)
        self.current: str | None = None
        self.present: list[Replica] = []
        """The app's live replicas, and those that have been silent for less than the grace."""
        self.on_change: list[Callable[[], None]] = []
        self._bus, self._local = bus, local
        self._grace = HEARTBEAT + 2 * bus.settings.lease
        self._known: dict[str, Release] = {}
        self._silent_since: dict[str, float] = {}
        self._lock = asyncio.Lock()
        self._began = self._ended = 0.0
        """When the last finished look began and ended."""
        self._is_alone = False

    @property
    def is_current(self) -> bool:
        """As of the last look."""
        return self.current == self.release.name

    async def is_still_current(self) -> bool:
        current, _ = await self.store.current()
        return bool(current and current.release == self.release.name)

    async def watch(self) -> None:
        """Call it every `period` seconds. It looks less often while no other release is about."""
        if not self._is_alone or time.monotonic() - self._ended > HEARTBEAT:
            await self.look()

    async def look(self) -> None:
        """Reads the registry, and changes the current release if the rules say so."""
        asked = time.monotonic()
        async with self._lock:
            # A look that began after this call is as good, so a backlog shares one.
            if self._began <= asked:
                began = time.monotonic()
                await self._look()
                self._began, self._ended = began, time.monotonic()

    async def _look(self) -> None:
        while True:
            current, revision = await self.store.current()
            # In this order, a replica that is just starting or stopping is never taken for gone.
            roster = await self.store.roster()
            live = await self.live()
            lost = [each for each in roster if each not in live]
            for name in {each.release for each in live} - self._known.keys():
                if name and (release := await self.store.get(name)):
                    self._known[name] = release
            if not (chosen := successor(Fleet(current, self._known, live, lost))):
                break
            await self.store.choose(chosen, revision)
        before = (self.current, {each.id for each in self.present})
        self.current = current.release if current else None
        self.present = live + await self._within_grace(lost, live)
        self._is_alone = self.is_current and all(r.release == self.current for r in self.present)
        if self.replica in live and self.replica not in roster and self.replica.threads is None:
            await self.store.enrol(self.replica)
        if before != (self.current, {each.id for each in self.present}):
            if before[0] not in (None, self.current):
                logger.info("Release %s of app %s is now current.", self.current, self.store.app)
            for listener in self.on_change:
                listener()

    async def live(self) -> list[Replica]:
        found = await self._bus.registry.replicas()
        return [each for each in found if each.app == self.store.app and not self._has_died(each)]

    async def _within_grace(self, lost: list[Replica], live: list[Replica]) -> list[Replica]:
        """Those that may yet come back. It strikes off those that no longer matter."""
        now = time.monotonic()
        earlier = self._silent_since if now - self._ended < _OUTAGE else {}
        self._silent_since = {each.id: earlier.get(each.id, now) for each in lost}
        awaited = []
        for each in lost:
            is_gone = now - self._silent_since[each.id] > self._grace or self._has_died(each)
            peers = [r for r in live if r.release == each.release and r.threads is None]
            is_replaced = peers and set(each.nodes) <= {node for r in peers for node in r.nodes}
            # The current release's entry stays, as the proof that it did not shut down cleanly.
            if is_replaced or (is_gone and each.release != self.current):
                await self.store.strike_off(each)
            elif not is_gone:
                awaited.append(each)
        return awaited

    def _has_died(self, replica: Replica) -> bool:
        """The local server's workers run on this machine, so nobody need wait for a heartbeat."""
        if not self._local or replica.host != socket.gethostname():
            return False
        try:
            os.kill(replica.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False

    def explain(self) -> None:
        """Logs this worker's release, and why it takes no new runs if it takes none."""
        app, name = self.store.app, self.release.name
        if self.is_current:
            logger.info("This is release %s, which is current.", name)
            return
        remedy = (
            f"`handloom promote {app} {name}` makes this one current."
            if is_whole(self.release, self.present)
            else "Some of this release's nodes have no replica yet."
        )
        logger.info("New runs of %s go to release %s, not %s. %s", app, self.current, name, remedy)
