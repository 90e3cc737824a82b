"""Killing a process tests no power cut, so the server is asked whether it syncs each write."""

import json
from pathlib import Path
from urllib.request import urlopen

import pytest

from handloom.bus.local_server import local_server
from tests.chaos.cluster import BINARY, reserve_port
from tests.support.waiting import until


def local(folder):
    with local_server(folder / "local"):
        return (folder / "local/nats/server.conf").read_text()


def shipped(folder):
    text = (Path(__file__).parents[2] / "deploy/nats.conf").read_text()
    return text.replace("/data", '"store"')


@pytest.mark.parametrize("configuration", [local, shipped])
async def test_an_event_is_synced_before_it_is_acknowledged(processes, tmp_path, configuration):
    file = processes.write(configuration(tmp_path), "nats.conf")
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        options = "--config", file, "--addr", "127.0.0.1", "--port", -1, "--http_port", port
        server = processes.start(*options, program=[BINARY], NATS_PASSWORD="secret")
        await until(lambda: "Server is ready" in server.log.read_text())
        with urlopen(f"http://127.0.0.1:{port}/varz") as reply:
            assert json.load(reply)["jetstream"]["config"]["sync_always"] is True
