"""Each deployed node's replicas and backlog."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from handloom.bus.bus import Bus
from handloom.bus.registry import Deployment, Replica
from handloom.core.drafting import Stamp, draft_owed
from handloom.core.fold import fold
from handloom.engine.reading import parse
from handloom.errors import HandloomError
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, RunRequested
from handloom_contracts.subjects import address, control_address
from handloom_contracts.topology import NodeSpec, walk
from handloom_contracts.values import Value


class AgentStatus(Value):
    app: str
    name: str
    model: str | None
    release: str | None = None
    """The one that takes new runs."""
    replicas: int
    """Of all releases."""
    backlog: int
    """Work that no replica has taken, with the runs that begin at this node and have not begun."""
    working: int


async def statuses(bus: Bus) -> list[AgentStatus]:
    replicas, deployments = await bus.registry.replicas(), await bus.registry.teams()
    apps = sorted({deployment.app for deployment in deployments})
    found = await asyncio.gather(
        *(_of_app(bus, [d for d in deployments if d.app == app], replicas) for app in apps)
    )
    return [status for of_app in found for status in of_app]


async def _of_app(
    bus: Bus, deployments: Sequence[Deployment], replicas: Sequence[Replica]
) -> list[AgentStatus]:
    app = deployments[0].app
    nodes = {
        spec.name: (spec.model, deployment.release)
        for deployment in deployments
        for spec in walk(deployment.team)
        if isinstance(spec, NodeSpec) and not spec.remote
    }
    others = [each.name for each in reversed(await bus.releases(app).all())]
    unstarted = await _unstarted(bus, app)
    if nodes:
        # A run that begins at another app's node still waits for a worker of this one.
        own = {address(app, name) for name in nodes}
        elsewhere = sum(count for to, count in unstarted.items() if to not in own)
        unstarted[address(app, next(iter(nodes)))] += elsewhere

    async def status(name: str) -> AgentStatus:
        (model, release), to = nodes[name], address(app, name)
        backlog, held = await bus.log.backlog(to, [release, *others, None])
        live = sum(replica.app == app and name in replica.nodes for replica in replicas)
        return AgentStatus(
            app=app,
            name=name,
            model=model,
            release=release,
            replicas=live,
            backlog=backlog + unstarted[to] + (0 if live else held),
            working=held if live else 0,
        )

    return await asyncio.gather(*map(status, sorted(nodes)))


async def _unstarted(bus: Bus, app: str) -> Counter[str]:
    """What waits in the app's control queue, by the address at which each run would begin.

    It reads one page, and counts the rest, and answers and cancels, with the commonest address.
    """
    to, found = control_address(app), Counter[str]()
    if not (waiting := (await bus.log.backlog(to))[0]):
        return found
    consumer = await bus.log.consumer(to)
    taken = consumer.delivered.stream_seq if consumer and consumer.delivered else 0
    requests = bus.subjects.event(None, RunRequested.type, to=to)
    page, _ = await bus.js.page(bus.log.stream, requests, taken, waiting)
    entries: dict[str, str] = {}
    for stored in page:
        with suppress(ValueError, HandloomError):
            event = parse(stored)
            entries[event.task] = entries.get(event.task) or _first_address(event)
            found[entries[event.task]] += 1
    found[max(found, key=found.__getitem__, default="")] += waiting - found.total()
    return found


def _first_address(request: Event[Fact]) -> str:
    thread = fold([request.model_copy(update={"position": 1})])
    owed = draft_owed(
        thread, Stamp(request.thread, request.source, request.time, lambda: request.id)
    )
    return next((each.event.to for each in owed if each.event.to), "")
