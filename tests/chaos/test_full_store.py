"""A server that is out of room refuses clearly, loses nothing, and goes on once it has more."""

import asyncio
import resource
import signal
import subprocess
from types import SimpleNamespace

import pytest

import handloom
from handloom import Graph, RoundRobin, UnavailableError, node
from tests.support.ports import free_port
from tests.support.servers import NATS_SERVER
from tests.support.waiting import events_of, until


class Server:
    def __init__(self, folder, port):
        self.folder, self.port, self.url = folder, port, f"nats://127.0.0.1:{port}"
        self.process = None

    async def start(self, room):
        (self.folder / "nats.conf").write_text(
            f'listen: 127.0.0.1:{self.port}\njetstream {{ store_dir: ".", max_file_store: {room} }}'
        )
        log = self.folder / f"{room}.log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [NATS_SERVER, "-c", "nats.conf"], cwd=self.folder, stderr=output
            )
        await until(lambda: "Server is ready" in log.read_text())

    async def enlarge(self):
        self.process.send_signal(signal.SIGTERM)
        await asyncio.to_thread(self.process.wait)
        await self.start("1GB")


@pytest.fixture
async def server(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    monkeypatch.setenv("HANDLOOM_DRAIN", "0")
    server = Server(tmp_path, free_port())
    try:
        await server.start("1MB")
        yield server
    finally:
        server.process.kill()
        server.process.wait()


@pytest.mark.parametrize("size", [20_000, 600_000], ids=["events", "large values"])
async def test_the_servers_own_limit(server, caplog, size):
    def speaker(name):
        return node(name=name)(lambda ctx: str(len(ctx.messages)).ljust(size, "."))

    turns = 1_500_000 // size + 1
    team = RoundRobin("ring", [speaker("a"), speaker("b")], max_turns=turns)
    async with handloom.serve(team, url=server.url), handloom.connect(server.url) as client:
        await client.start(team, "Go.", thread_id="caught")
        await until(lambda: "insufficient resources" in caplog.text)
        stored = await events_of(client, "caught")
        with pytest.raises(UnavailableError, match="store is full"):
            await client.start(team, "Go.".ljust(size, "."), thread_id="refused")

        await server.enlarge()
        result = await client.result("caught")
        assert [m.text.rstrip(".") for m in result.messages[1:]] == [
            str(n + 1) for n in range(turns)
        ]
        assert (await events_of(client, "caught"))[: len(stored)] == stored
        assert await client.bus.log.tail("refused") == 0


async def test_a_full_blob_store_holds_up_large_values_only(client, serve, caplog):
    made = []

    @node
    async def large(ctx):
        made.append(ctx.thread_id)
        return "x" * 2_000_000

    small = Graph("small", [node(name="reply")(lambda ctx: "Done.")])
    await serve(large, small)
    js, stream = client.bus.js, client.bus.blobs.stream
    config = (await js.api(f"STREAM.INFO.{stream}"))["config"]
    await js.api(f"STREAM.UPDATE.{stream}", config | {"max_bytes": 1_200_000})
    await client.start(large, "Go.", thread_id="caught")
    await until(lambda: "maximum bytes exceeded" in caplog.text)

    with pytest.raises(UnavailableError, match="store is full"):
        await client.start(small, "y" * 600_000)
    assert (await client.run(small, "Go.")).output == "Done."
    await js.api(f"STREAM.UPDATE.{stream}", config)
    assert (len((await client.result("caught")).output), made) == (2_000_000, ["caught"])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It sets another process's limits.")
async def test_a_disk_that_refuses_a_write_is_named_and_the_local_server_restarted(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("handloom.bus.jetstream.channel._TIMEOUT", 1)
    monkeypatch.setattr("handloom.bus.bus._STOPPED_FOR_GOOD", 0)
    disk = SimpleNamespace(free=0)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)
    speakers = [
        node(name=name)(lambda ctx: str(len(ctx.messages)).ljust(5000, ".")) for name in "ab"
    ]
    team = RoundRobin("ring", speakers, max_turns=40)
    async with handloom.serve(team) as worker, handloom.connect() as client:
        server = int((tmp_path / "data/nats/server.lock").read_text())
        resource.prlimit(server, resource.RLIMIT_FSIZE, (100_000, 100_000))
        await client.start(team, "Go.", thread_id="t")
        await until(lambda: "room on that disk, and restart nats-server" in caplog.text, 20)
        assert (worker.ready, worker.bus.nats.is_connected) == (False, True)

        disk.free = 1 << 30
        assert (await asyncio.wait_for(client.result("t"), 40)).rounds == 40
        await until(lambda: worker.ready)
