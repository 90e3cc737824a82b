"""NATS servers with a test's own configuration, and plain HTTP on loopback."""

from pathlib import Path

import httpx2

from handloom.bus.local.binary import find_binary
from tests.support.ports import free_port
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
NATS_SERVER = find_binary()


def start_server(processes, port, configuration, **environment):
    """`process.configuration` is its file, which SIGHUP makes it read again."""
    path = processes.write(configuration, f"{port}.conf")
    arguments = "--config", path, "--addr", "127.0.0.1", "--port", port
    server = processes.start(*arguments, program=[NATS_SERVER], **environment)
    server.configuration = path
    return server


async def listening(server):
    def ready():
        assert server.poll() is None, server.log.read_text()
        return "Server is ready" in server.log.read_text()

    await until(ready)
    return server


async def status(port, path):
    """None if nothing answers."""
    async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
        try:
            return (await http.get(f"http://127.0.0.1:{port}{path}")).status_code
        except httpx2.TransportError:
            return None


async def until_status(port, wanted, path="/readyz", seconds=60):
    async def answered():
        return await status(port, path) == wanted

    await until(answered, seconds)


async def own_server(processes, monkeypatch, configuration):
    """Starts a server, and points this process and its children at it as user `u`."""
    port = free_port()
    server = await listening(start_server(processes, port, configuration))
    monkeypatch.setenv("NATS_URL", f"nats://u:secret-of-u@127.0.0.1:{port}")
    return server
