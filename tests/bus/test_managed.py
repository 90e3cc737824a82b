"""Accounts with the limits that managed NATS sets, and streams behind a leaf node."""

import asyncio

import pytest
from faststream import FastStream

import handloom
from handloom import Budget, Event, Graph, Send, Subscriptions, UsageError, node, projector
from handloom.bus.server import streams
from handloom.bus.server.checks import findings
from handloom.settings import Settings
from handloom_contracts.facts import RunEnded
from tests.support.ports import free_port
from tests.support.servers import listening, own_server, start_server
from tests.support.waiting import until

LARGE = 1_500_000
USER = "users: [{user: u, password: secret-of-u}]"


def account(jetstream="", *, server="", limits="", own=""):
    return f"""
        {server}
        jetstream {{ store_dir: store, limits {{ {limits} }} }}
        accounts {{ A {{ {USER}, jetstream {{ max_mem: 0, {jetstream} }}, {own} }} }}
    """


def a_team(names=("split", "work")):
    async def step(ctx):
        await asyncio.sleep(60 if ctx.task == "Hang." else 0)
        return "x" * LARGE

    split, work = node(name=names[0])(step), node(name=names[1])(lambda ctx: "Done.")
    team = Graph("wide", [split, work])
    return team.route(split, lambda ctx: [Send(work, n) for n in range(12)], [work])


async def use_everything(names=("split", "work"), subscription="ends"):
    """A large value, a fan-out, a timer, the projector and a subscription."""
    team, events, ended = a_team(names), Subscriptions(), {}

    @events.on(subscription, from_start=True)
    async def note(event: Event[RunEnded]):
        ended[event.thread] = event.data.status

    async with (
        handloom.serve(team),
        projector.hosting(Settings.read()),
        FastStream(events, logger=None),
        handloom.connect() as client,
        asyncio.timeout(40),
    ):
        # Config stays in the event, so this one is nearly as large as any server here allows.
        result = await client.run(team, "Go.", thread_id="large", config={"a": "y" * 350_000})
        assert len(result.outputs[names[0]][0]) == LARGE
        assert result.outputs[names[1]] == ["Done."] * 12
        late = await client.run(team, "Hang.", thread_id="late", budget=Budget(seconds=0.3))
        assert late.stop_reason == "deadline"
        assert {each.thread_id for each in (await client.threads()).items} == {"large", "late"}
        await until(lambda: ended == {"large": "completed", "late": "failed"})
        with pytest.raises(UsageError, match="KiB"):
            await client.start(team, "Go.", config={"a": "y" * 1_000_000})
        assert client.bus.ready
    assert "error" not in {each.severity for each in await findings(Settings.read())}


LIMITED = {
    "max_bytes_required": account("max_file: 200MB, max_bytes_required: true"),
    "max_bytes_required, and a cap": account(
        "max_bytes_required: true, disk_max_stream_bytes: 20MB"
    ),
    "max_consumers": account("max_consumers: 10"),
    "max_ack_pending": account("max_ack_pending: 5"),
    "the server's max_ack_pending": account(limits="max_ack_pending: 5"),
    "max_request_batch": account(limits="max_request_batch: 3"),
    "max_payload": account(server="max_payload: 512KB"),
    "the account's max_payload": account(own="limits { max_payload: 512KB }"),
}


@pytest.mark.parametrize("limit", LIMITED)
async def test_an_account_with_a_limit(limit, processes, monkeypatch):
    await own_server(processes, monkeypatch, LIMITED[limit])
    await use_everything()


async def test_a_domain_behind_a_leaf_node(processes, monkeypatch):
    link = free_port()
    hub = f"""
        max_payload: 512KB
        jetstream {{ store_dir: hub, domain: hub }}
        accounts {{ A {{ {USER}, jetstream {{ max_file: 200MB, max_bytes_required: true }} }} }}
        leafnodes {{ listen: "127.0.0.1:{link}" }}
    """
    await listening(start_server(processes, free_port(), hub))
    remote = f'{{ url: "nats://u:secret-of-u@127.0.0.1:{link}" }}'
    leaf = await own_server(processes, monkeypatch, f"leafnodes {{ remotes: [{remote}] }}")
    monkeypatch.setenv("NATS_JS_DOMAIN", "hub")
    await use_everything()
    assert leaf.log.read_text().count("Leafnode connection created") == 1


async def test_the_longest_names_in_another_script(tenant):
    await use_everything(("分" * 48, "分" * 47 + "工"), subscription="账" * 48)


@pytest.mark.parametrize(
    ("configuration", "named"),
    [
        (account("max_consumers: 2"), "Raise max_consumers"),
        (account("max_streams: 3"), "maximum number of streams"),
        (account("max_file: 1KB, max_bytes_required: true"), "HANDLOOM_STORE_MB"),
        (account(server="max_payload: 64KB"), "max_payload of 65536"),
    ],
    ids=["consumers", "streams", "storage", "payload"],
)
async def test_a_limit_that_is_too_low_is_named(configuration, named, processes, monkeypatch):
    await own_server(processes, monkeypatch, configuration)
    with pytest.raises(UsageError, match=named):
        await handloom.serve(a_team()).__aenter__()


def denying(action, subject):
    permissions = f'permissions {{ {action} {{ deny: "{subject}" }} }}'
    return f"""
        jetstream {{ store_dir: store }}
        authorization {{ users: [{{user: u, password: secret-of-u, {permissions} }}] }}
    """


@pytest.mark.parametrize(
    ("action", "subject"),
    [
        ("publish", "handloom.default.event.*.replied.>"),
        ("publish", "$O.>"),
        ("publish", "$JS.ACK.>"),
        ("publish", "$JS.API.CONSUMER.MSG.NEXT.>"),
        ("publish", "$JS.API.STREAM.INFO.>"),
        ("subscribe", "_INBOX.>"),
        ("subscribe", "handloom.default.lease.>"),
    ],
)
async def test_a_missing_permission_ends_a_worker(action, subject, processes, monkeypatch):
    await own_server(processes, monkeypatch, denying(action, subject))

    async def program():
        async with handloom.serve(team := a_team()), handloom.connect() as client:
            await client.start(team, "Go.")
            await asyncio.sleep(20)

    with pytest.raises(UsageError, match=f"(?i)permissions violation for {action[:7]}"):
        await asyncio.create_task(program())


async def test_a_caller_that_lacks_a_permission_is_told_and_goes_on(processes, monkeypatch):
    await own_server(processes, monkeypatch, denying("publish", "handloom.default.event.closed.>"))
    team = node(name="solo")(lambda ctx: "Done.")
    async with handloom.serve(team), handloom.connect() as client:
        # They share a batch, with the refused one in its middle.
        threads = [*"abcde", "closed", *"fghij"]
        runs = (client.run(team, "Go.", thread_id=thread) for thread in threads)
        results = dict(
            zip(threads, await asyncio.gather(*runs, return_exceptions=True), strict=True)
        )
        assert "permissions violation" in str(results.pop("closed"))
        assert {result.output for result in results.values()} == {"Done."}


async def test_the_documented_permissions_are_enough(processes, monkeypatch):
    both = '"handloom.default.>", "_INBOX.>"'
    publish = f'{both}, "$O.handloom_blobs_default.>", "$JS.API.>", "$JS.ACK.>"'
    permissions = f"permissions {{ publish: [{publish}], subscribe: [{both}] }}"
    user = f"{{user: u, password: secret-of-u, {permissions} }}"
    configuration = f"jetstream {{ store_dir: store }}\nauthorization {{ users: [{user}] }}"
    await own_server(processes, monkeypatch, configuration)
    await use_everything()


async def test_a_missing_permission_ends_the_command(processes, monkeypatch):
    await own_server(processes, monkeypatch, denying("publish", "$JS.API.CONSUMER.MSG.NEXT.>"))
    file = processes.write("import handloom\nteam = handloom.node(name='a')(lambda ctx: 1)")
    worker = processes.start("serve", file)
    assert await asyncio.to_thread(worker.wait, 30) != 0
    assert "permissions violation" in worker.log.read_text().splitlines()[-1]


def test_an_account_with_tiers_gets_replicas_that_it_has():
    one, three = {"R1": {"streams": 1}}, {"R3": {"streams": 3}}
    assert streams.plan({"tiers": one}, None) == (1, one["R1"])
    assert streams.plan({"tiers": one | three}, None) == (3, three["R3"])
    with pytest.raises(UsageError, match="only streams of R1"):
        streams.plan({"tiers": one}, 3)


@pytest.mark.parametrize(("setting", "megabytes"), [("", 100), ("20", 20)])
async def test_how_much_room_new_streams_reserve(processes, monkeypatch, setting, megabytes):
    await own_server(processes, monkeypatch, LIMITED["max_bytes_required"])
    monkeypatch.setenv("HANDLOOM_STORE_MB", setting)
    async with handloom.connect() as client:
        reserved = (await client.bus.js.api("INFO"))["reserved_storage"]
    assert reserved == pytest.approx(megabytes << 20, abs=5)


async def test_a_blocking_program_is_told_when_it_leaves_its_block(processes, monkeypatch, caplog):
    await own_server(processes, monkeypatch, denying("publish", "$JS.API.CONSUMER.MSG.NEXT.>"))

    def program():
        with handloom.serve(a_team()):
            asyncio.run(until(lambda: "This worker has stopped" in caplog.text))

    with pytest.raises(UsageError, match="permissions violation"):
        await asyncio.to_thread(program)
