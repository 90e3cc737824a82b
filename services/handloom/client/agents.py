"""Each deployed node's replicas and backlog."""

import asyncio

from handloom.bus.bus import Bus
from handloom.bus.jetstream import RefusedError
from handloom_contracts.subjects import address
from handloom_contracts.topology import NodeSpec, walk
from handloom_contracts.values import Value


class AgentStatus(Value):
    app: str
    name: str
    model: str | None
    replicas: int
    backlog: int
    """Work items that no replica has taken."""
    working: int


async def statuses(bus: Bus) -> list[AgentStatus]:
    replicas = await bus.registry.replicas()
    nodes = {
        (deployment.app, spec.name): spec.model
        for deployment in await bus.registry.teams()
        for spec in walk(deployment.team)
        if isinstance(spec, NodeSpec)
    }

    async def status(app: str, name: str) -> AgentStatus:
        backlog, working = await load(bus, address(app, name))
        return AgentStatus(
            app=app,
            name=name,
            model=nodes[app, name],
            replicas=sum(replica.app == app and name in replica.nodes for replica in replicas),
            backlog=backlog,
            working=working,
        )

    return await asyncio.gather(*(status(*key) for key in sorted(nodes)))


async def load(bus: Bus, to: str) -> tuple[int, int]:
    """How many of an address's work items are untaken, and how many are in hand."""
    try:
        info = await bus.js.api(f"CONSUMER.INFO.{bus.log.stream}.{to}")
    except RefusedError:
        # It has never been served, so all that was addressed to it is waiting.
        query = {"subjects_filter": bus.subjects.event(None, to=to)}
        stream = await bus.js.api(f"STREAM.INFO.{bus.log.stream}", query)
        return sum(stream["state"].get("subjects", {}).values()), 0
    return info["num_pending"], info["num_ack_pending"]
