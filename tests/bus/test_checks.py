"""What services refuse at start, and what `handloom check` finds."""

import asyncio

import pytest

import handloom
from handloom import UnavailableError, UsageError, node, projector
from handloom.bus.server import streams
from handloom.bus.server.checks import findings
from handloom.settings import Settings
from tests.support.ports import free_port
from tests.support.servers import own_server

STREAMS = ("events", "blobs", "timers", "parked", "registry")
team = node(name="solo")(lambda ctx: "Done.")


async def errors():
    found = await findings(Settings.read())
    return [f"{each.text} {each.fix}" for each in found if each.severity == "error"]


@pytest.mark.parametrize(
    ("stream", "changes"),
    [
        *((stream, {"max_age": 3600 * 10**9}) for stream in STREAMS),
        *((stream, {"storage": "memory"}) for stream in ("events", "timers")),
        ("events", {"max_msgs": 1000, "discard": "old"}),
        ("events", {"max_bytes": 1 << 30, "discard": "old"}),
        ("events", {"max_msgs_per_subject": 100}),
        ("events", {"retention": "interest"}),
        ("events", {"retention": "workqueue"}),
        ("events", {"max_msg_size": 100_000}),
        ("events", {"deny_delete": True}),
        ("events", {"no_ack": True}),
        ("events", {"republish": {"src": ">", "dest": "elsewhere.>"}}),
        ("blobs", {"max_bytes": 1 << 30, "discard": "old"}),
        ("blobs", {"persist_mode": "async"}),
        ("timers", {"max_msgs": 1000}),
        ("timers", {"max_bytes": 100_000}),
    ],
    ids=str,
)
async def test_services_refuse_a_stream_that_would_lose_data(client, stream, changes):
    js, config = client.bus.js, streams.configs(client.bus.subjects)[STREAMS.index(stream)]
    await js.api(f"STREAM.DELETE.{config['name']}")
    await js.api(f"STREAM.CREATE.{config['name']}", config | changes)
    setting = next(iter(changes))

    for service in handloom.serve(team), projector.hosting(Settings.read()):
        with pytest.raises(UsageError, match=f"{config['name']} .*{setting}"):
            await service.__aenter__()
    [error] = await errors()
    assert setting in error
    await js.api(f"STREAM.DELETE.{config['name']}")


async def test_a_caller_can_read_such_a_stream_and_cannot_add_to_it(run, client):
    await run(team, thread_id="t")
    js, name = client.bus.js, client.bus.log.stream
    config = (await js.api(f"STREAM.INFO.{name}"))["config"]
    await js.api(f"STREAM.UPDATE.{name}", config | {"max_age": 3600 * 10**9})
    async with handloom.connect() as later:
        assert (await later.result("t")).output == "Done."
        with pytest.raises(UsageError, match="max_age"):
            await later.start(team, "Go.")


async def test_a_check_of_a_new_tenant_finds_nothing_and_creates_nothing(tenant):
    for _ in range(2):
        found = await findings(Settings.read())
        assert {each.severity for each in found} == {"ok"}
        assert "will be created" in found[-1].text


async def test_a_check_names_low_limits(processes, monkeypatch):
    limits = "max_streams: 4, max_consumers: 10, max_ack_pending: 20"
    account = f"A {{ users: [{{user: u, password: secret-of-u}}], jetstream {{ {limits} }} }}"
    await own_server(
        processes, monkeypatch, f"jetstream {{store_dir: s}}\naccounts {{ {account} }}"
    )
    _, too_few, consumers, pending, _ = await findings(Settings.read())
    assert (too_few.severity, too_few.fix) == ("error", "Raise max_streams to 5.")
    assert (consumers.severity, "10 consumers" in consumers.text) == ("warning", True)
    assert (pending.severity, "20 steps" in pending.text) == ("warning", True)


async def test_a_check_names_a_server_that_is_away(monkeypatch):
    monkeypatch.setenv("NATS_URL", f"127.0.0.1:{free_port()}")
    [error] = await errors()
    assert error.endswith("Start it, or correct NATS_URL.")


@pytest.mark.parametrize("version", ["2.12.0", "2.12.1", "2.12.1-RC.2"])
async def test_the_releases_that_deadlock_are_refused(version):
    async def greet(lines, peer):
        peer.write(b'INFO {"version": "%b", "max_payload": 1048576}\r\n' % version.encode())
        async for line in lines:
            peer.write(b"PONG\r\n" * line.startswith(b"PING"))
        peer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", port := free_port()):
        with pytest.raises(UnavailableError, match=f"is version {version[:6]}. Upgrade"):
            await handloom.connect(f"127.0.0.1:{port}").__aenter__()
