"""Workers, projectors and clients on servers that are set up as operators set them up."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

import handloom
from handloom import projector
from handloom.bus.server import streams
from handloom.cli.deploy.shared import routes
from handloom.errors import UsageError
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.worker import hosting
from tests.deploy import security
from tests.support.ports import free_port, free_ports
from tests.support.servers import ROOT, listening, start_server


@handloom.node
def ping(ctx):
    return "pong"


def services():
    settings = Settings.read()
    return [hosting(App("app", [ping]), settings), projector.hosting(settings)]


@asynccontextmanager
async def after_a_run(in_order):
    """A client, once all three kinds have done their part."""
    async with AsyncExitStack() as stack:
        for service in in_order:
            await stack.enter_async_context(service)
        client = await stack.enter_async_context(handloom.connect())
        result = await client.run("ping", "Ping.")
        assert result.output == "pong"
        assert result.thread_id in {each.thread_id for each in (await client.threads()).items}
        yield client


@pytest.mark.parametrize(
    "secured", [security.token, security.password, security.credentials, security.tls]
)
async def test_a_secured_server(secured, processes, monkeypatch):
    port = free_port()
    configuration, right, wrong = secured(processes.folder)
    await listening(
        start_server(processes, port, f"jetstream {{store_dir: store}}\n{configuration}")
    )
    for name, value in (right | {"NATS_URL": f"127.0.0.1:{port}"}).items():
        monkeypatch.setenv(name, value)
    async with after_a_run(services()):
        pass

    for name, value in wrong.items():
        monkeypatch.setenv(name, value)
    for refused in (*services(), handloom.connect()):
        with pytest.raises(UsageError, match="refused the connection"):
            await refused.__aenter__()


async def test_a_file_that_holds_no_credentials_is_refused(tenant, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    monkeypatch.setenv("NATS_CREDS", str(tmp_path / "empty"))
    with pytest.raises(UsageError, match="holds no user JWT"):
        await handloom.connect().__aenter__()


async def test_tls_settings_never_fall_back_to_plain_text(tenant, tmp_path, monkeypatch):
    monkeypatch.setenv("NATS_CA", security.tls(tmp_path)[1]["NATS_CA"])
    with pytest.raises(UsageError, match="TLS"):
        await handloom.connect().__aenter__()


async def test_existing_streams_keep_their_settings(client, monkeypatch):
    for config in streams.configs(client.bus.subjects):
        name = config["name"]
        current = (await client.bus.js.api(f"STREAM.INFO.{name}"))["config"]
        tuned = {"description": "The operator's.", "max_bytes": 50_000_000, "compression": "s2"}
        await client.bus.js.api(f"STREAM.UPDATE.{name}", current | tuned)

    async def settings():
        names = (config["name"] for config in streams.configs(client.bus.subjects))
        return [(await client.bus.js.api(f"STREAM.INFO.{name}"))["config"] for name in names]

    before = await settings()
    monkeypatch.setenv("HANDLOOM_REPLICAS", "3")
    async with after_a_run(reversed(services())):
        assert await settings() == before


async def test_the_shipped_cluster_gives_three_replicas_to_services_that_start_first(
    processes, monkeypatch
):
    ports = free_ports(6)
    clients, peers = ports[:3], ports[3:]
    monkeypatch.setenv("NATS_URL", ",".join(f"handloom:h1@127.0.0.1:{port}" for port in clients))
    base, cluster = (
        (ROOT / "deploy" / name).read_text() for name in ("nats.conf", "nats-cluster.conf")
    )
    addresses = routes(["127.0.0.1"] * 3, "h2").replace("6222", "{}").format(*peers)

    async def start_cluster():
        for port, peer in zip(clients, peers, strict=True):
            processes.write(base.replace("/data", f"store-{port}"), f"base-{port}.conf")
            own = cluster.replace("nats.conf", f"base-{port}.conf")
            server = start_server(
                processes,
                port,
                own.replace("port: 6222", f"listen: 127.0.0.1:{peer}"),
                NATS_NAME=f"server-{port}",
                NATS_PASSWORD="h1",
                NATS_ROUTE_PASSWORD="h2",
                NATS_ROUTES=addresses,
            )
            await listening(server)

    starting = asyncio.create_task(start_cluster())
    async with after_a_run(services()) as client:
        await starting
        found = (await client.bus.js.api("STREAM.LIST"))["streams"]
        assert [each["config"]["num_replicas"] for each in found] == [3] * 5
        assert {len(each["cluster"]["replicas"]) for each in found} == {2}
