"""Lists apps' releases, and chooses which is current."""

from collections import Counter
from contextlib import suppress

from handloom.bus.bus import Bus
from handloom.client.listing import ask_all
from handloom.core.rollout import is_whole
from handloom.errors import ConflictError, NotFoundError, UnavailableError
from handloom_contracts.queries import Page, ThreadsQuery, ThreadSummary
from handloom_contracts.values import Value


class ReleaseStatus(Value):
    app: str
    name: str
    current: bool
    """New runs go to it."""
    replicas: int
    missing: list[str]
    """Its nodes that have no replica."""
    open_runs: int | None
    """The runs, under way or waiting, whose part in this app is on it. None with no projector."""


async def statuses(bus: Bus, app: str | None) -> list[ReleaseStatus]:
    """By app, and then newest first."""
    replicas, apps = await bus.registry.replicas(), await _apps(bus, app)
    open_runs, found = await _open_runs(bus), []
    for name in apps:
        current, _ = await bus.releases(name).current()
        for release in reversed(await bus.releases(name).all()):
            own = [r for r in replicas if (r.app, r.release) == (name, release.name)]
            status = ReleaseStatus(
                app=name,
                name=release.name,
                current=bool(current and current.release == release.name),
                replicas=len(own),
                missing=[node for node in release.nodes if all(node not in r.nodes for r in own)],
                open_runs=None if open_runs is None else open_runs[name, release.name],
            )
            found.append(status)
    return found


async def promote(bus: Bus, app: str, name: str) -> None:
    await _apps(bus, app)
    store = bus.releases(app)
    releases = await store.all()
    if not (release := next((each for each in releases if each.name == name), None)):
        known = ", ".join(each.name for each in reversed(releases[-10:])) or "none"
        raise NotFoundError(f"App {app!r} has no release {name[:100]!r}. Its latest are: {known}.")
    live = [each for each in await bus.registry.replicas() if each.threads is None]
    if not is_whole(release, live):
        raise ConflictError(
            f"Release {name!r} of app {app!r} does not have a replica of each of its nodes, so its "
            "runs would wait. Start its workers, and promote it then."
        )
    await store.promote(release, newest=releases[-1].number)


async def _apps(bus: Bus, only: str | None) -> list[str]:
    apps = sorted({deployment.app for deployment in await bus.registry.teams()})
    if only is not None and only not in apps:
        raise NotFoundError(
            f"No app named {only[:100]!r} is deployed (deployed: {', '.join(apps) or 'none'})."
        )
    return apps if only is None else [only]


async def _open_runs(bus: Bus) -> Counter[tuple[str, str]] | None:
    with suppress(UnavailableError):
        threads = {
            thread.thread_id: thread
            for status in ("running", "waiting")
            for thread in await ask_all(bus, Page[ThreadSummary], ThreadsQuery, status=status)
        }
        return Counter(pinned for each in threads.values() for pinned in each.releases.items())
    return None
