"""Which release of an app is current. Who seems to be alive never decides that alone.

- A release that was never current becomes so once each of its nodes has a replica.
- When all the current release's replicas have shut down cleanly, the newest other release that is
  whole takes over. A replica that vanished without a word prevents that.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

from handloom_contracts.releases import Current, Release


class Replica(Protocol):
    """A worker process."""

    @property
    def app(self) -> str: ...
    @property
    def release(self) -> str | None: ...
    @property
    def nodes(self) -> Collection[str]: ...
    @property
    def threads(self) -> Collection[str] | None: ...


class Fleet(NamedTuple):
    """One app's replicas at one moment."""

    current: Current | None
    releases: Mapping[str, Release]
    """At least those of the live replicas."""
    live: Collection[Replica]
    lost: Collection[Replica]
    """They are silent, and did not shut down cleanly."""


def successor(fleet: Fleet) -> Current | None:
    """What is to be current, if that must change."""
    current, newest = fleet.current, fleet.current.newest if fleet.current else 0
    whole = [each for each in fleet.releases.values() if is_whole(each, fleet.live)]
    if not (best := max(whole, key=lambda release: release.number, default=None)):
        return None
    has_left = current and all(r.release != current.release for r in (*fleet.live, *fleet.lost))
    if best.number > newest or has_left:
        return Current(release=best.name, newest=max(newest, best.number))
    return None


def is_whole(release: Release, live: Iterable[Replica]) -> bool:
    """Whether it is up, with a replica of each node."""
    own = [r for r in live if (r.app, r.release) == (release.app, release.name)]
    return bool(own) and release.nodes.keys() <= {node for each in own for node in each.nodes}


def serving(replicas: Iterable[Replica], app: str, node: str, thread: str) -> set[str | None]:
    """The releases that have a replica for this thread's steps of a node."""
    return {
        replica.release
        for replica in replicas
        if replica.app == app
        and node in replica.nodes
        and (replica.threads is None or thread in replica.threads)
    }
