"""Each deployed node's replicas and backlog."""

import asyncio

from handloom.bus.bus import Bus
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
        backlog, working = await bus.log.backlog(address(app, name))
        return AgentStatus(
            app=app,
            name=name,
            model=nodes[app, name],
            replicas=sum(replica.app == app and name in replica.nodes for replica in replicas),
            backlog=backlog,
            working=working,
        )

    return await asyncio.gather(*(status(*key) for key in sorted(nodes)))
