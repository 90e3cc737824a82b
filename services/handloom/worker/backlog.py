"""The gauge of work that waits for this worker's nodes."""

from collections.abc import Sequence

from handloom.teams.member import Node
from handloom.worker.host import Host
from handloom_contracts.subjects import address


class Backlog:
    """The exporter's thread reads the latest counts, so that it never waits for NATS."""

    period = 5.0

    def __init__(self, host: Host, nodes: Sequence[Node]) -> None:
        self._host, self._nodes = host, nodes
        self._readings: list[tuple[float, dict[str, str]]] = []
        host.telemetry.gauge(
            "handloom.backlog",
            "{step}",
            "Steps of a node that no replica has taken.",
            lambda: self._readings,
        )

    async def count(self) -> None:
        bus, app = self._host.bus, self._host.app.name
        labels = {"handloom.tenant": bus.settings.tenant, "handloom.app": app}
        readings: list[tuple[float, dict[str, str]]] = []
        for node in self._nodes:
            waiting, _ = await bus.log.backlog(address(app, node.name), [self._host.release, None])
            readings.append((waiting, labels | {"gen_ai.agent.name": node.name}))
        self._readings = readings
