"""Three NATS servers on loopback, each of which syncs every append."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks.processes import PROGRAMS, answers, running, wait_for
from tests.support.servers import free_ports

_CONFIG = """
server_name: n{client}
listen: 127.0.0.1:{client}
http: 127.0.0.1:{monitor}
authorization {{ token: "{token}" }}
jetstream {{ store_dir: "n{client}", sync_interval: always }}
cluster {{ name: "c{token}", listen: 127.0.0.1:{route}, routes: [{routes}] }}
"""


@contextmanager
def cluster(folder: Path) -> Iterator[str]:
    """Yields the servers' URLs, once they have a leader."""
    ports, token = free_ports(9), secrets.token_hex(8)
    clients, monitors, routes = ports[:3], ports[3:6], ports[6:]
    shared = {"token": token, "routes": ", ".join(f'"nats://127.0.0.1:{r}"' for r in routes)}
    folder.mkdir()
    with ExitStack() as stack:
        for client, monitor, route in zip(clients, monitors, routes, strict=True):
            config = folder / f"n{client}.conf"
            config.write_text(_CONFIG.format(client=client, monitor=monitor, route=route, **shared))
            stack.enter_context(running([PROGRAMS / "nats-server", "--config", config], folder))
        wait_for("the cluster", lambda: all(answers(port, "healthz") for port in monitors))
        yield ",".join(f"nats://{token}@127.0.0.1:{port}" for port in clients)
