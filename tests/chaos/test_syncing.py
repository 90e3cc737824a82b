"""Killing a process tests no power cut, so the server is asked whether it syncs each write."""

import json
from pathlib import Path
from urllib.request import urlopen

import pytest

from handloom.bus.local.server import local_server
from tests.support.ports import free_port
from tests.support.servers import NATS_SERVER, listening


def local(folder):
    with local_server(folder / "local"):
        return (folder / "local/nats/server.conf").read_text()


def shipped(folder):
    text = (Path(__file__).parents[2] / "deploy/nats.conf").read_text()
    return text.replace("/data", '"store"')


@pytest.mark.parametrize("configuration", [local, shipped])
async def test_an_event_is_synced_before_it_is_acknowledged(processes, tmp_path, configuration):
    file = processes.write(configuration(tmp_path), "nats.conf")
    port = free_port()
    options = "--config", file, "--addr", "127.0.0.1", "--port", -1, "--http_port", port
    await listening(processes.start(*options, program=[NATS_SERVER], NATS_PASSWORD="secret"))
    with urlopen(f"http://127.0.0.1:{port}/varz") as reply:
        assert json.load(reply)["jetstream"]["config"]["sync_always"] is True
