import asyncio
import gzip
import json

import pytest
from faststream import FastStream

import handloom
from handloom import ConflictError, Event, RoundRobin, Subscriptions, UsageError, node
from handloom.bus.local.server import local_server
from handloom.client.backups.file import records_of
from handloom_contracts.facts import Asked, Erased, Restored, RunEnded
from tests.history.common import (
    LOGS,
    NOTHING,
    Death,
    Till,
    dies_after,
    exported,
    position_of,
    stored_counts,
)
from tests.support.waiting import events_of, until

LARGE = "large " * 10_000


@node
def echo(ctx):
    return ctx.task


@pytest.fixture
def file(tmp_path):
    return tmp_path / "tenant.backup"


@pytest.fixture
async def empty(tenant):
    async with handloom.connect(tenant=f"{tenant}-new") as client:
        yield client


def where(client):
    return {"url": client.bus.settings.nats_url, "tenant": client.bus.settings.tenant}


async def test_a_new_server_has_identical_threads_and_finishes_them(client, provider, file):
    till = Till(provider, approval=True)
    person = handloom.Human("person", timeout=0.5)
    async with handloom.serve(till.agent, echo, person, only=["till", "person"]):
        [request] = (await client.run(till.agent, LARGE, thread_id="approval")).requests
        for task in ("One.", "Two."):
            await client.start(echo, task, thread_id="queued.work")
        await client.import_thread(LOGS / "swarm.jsonl")
        await client.import_thread(LOGS / "graph.jsonl", "erased")
        await client.erase("erased")
        await client.run(person, "Anyone?", thread_id="asked")
    # With no worker left, this fork's timeout cannot fall due here.
    await client.fork("asked", await position_of(client, "asked", Asked), "timer")
    threads = ("approval", "queued.work", "swarm", "timer")
    before = [await exported(client, thread) for thread in threads]
    saved = await client.backup(file)
    assert saved.threads == 6

    with local_server(file.parent / "new") as url:
        async with handloom.connect(url) as new:
            assert await new.restore(file) == saved
            assert [await exported(new, thread) for thread in threads] == before
            assert await new.teams() == await client.teams()
            assert await events_of(new, "erased") == await events_of(client, "erased", Erased)
            assert (await stored_counts(new))["timers"] >= 1

            async with handloom.serve(till.agent, echo, person, url=url):
                await new.approve("approval", request.id)
                assert (await new.result("approval")).output == "Paid 5."
                assert (await new.result("queued.work")).output == "Two."
                assert (await new.result("timer", wait=True)).stop_reason == "rejected"
    assert (len(till.paid), len(provider.requests)) == (1, 2)


async def test_a_backup_of_runs_in_flight_is_whole(client, empty, serve, file):
    saved = asyncio.Event()

    @node
    async def count(ctx):
        if len(ctx.messages) == 30:
            await saved.wait()
        return f"{len(ctx.messages)} {LARGE if len(ctx.messages) % 5 == 0 else ''}"

    team = RoundRobin("counting", [count], max_turns=30)
    await serve(team)
    threads = [(await client.start(team, "Count.")).thread_id for _ in range(5)]
    await until(lambda: anext(client.bus.blobs.names(), None))
    await client.backup(file)
    saved.set()

    await empty.restore(file)
    assert {(await empty.snapshot(thread)).status for thread in threads} == {"running"}
    await serve(team, **where(empty))
    for thread in threads:
        said = [[m.text for m in (await c.result(thread)).messages] for c in (client, empty)]
        assert said[0] == said[1]
        assert len(said[0]) == 31


async def test_a_thread_erased_during_the_backup_stays_erased(
    run, client, empty, file, monkeypatch
):
    await run(echo, LARGE, thread_id="t")
    get = client.bus.blobs.get

    async def erased_first(thread, digest):
        await client.erase(thread)
        return await get(thread, digest)

    monkeypatch.setattr(client.bus.blobs, "get", erased_first)
    assert await client.backup(file) == await empty.restore(file)
    assert await stored_counts(empty) == NOTHING | {"log": 1}
    assert await events_of(empty, "t", Erased)
    assert [type(record).__name__ for record in records_of(file)] == ["Team", "Entry", "End"]


async def test_subscriptions_and_parked_events_go_on_where_they_were(run, client, empty, file):
    seen = []

    def billing(**options):
        events = Subscriptions(**options)

        @events.on("billing", ordered=True, lanes=2, retries=0)
        async def bill(event: Event[RunEnded]):
            seen.append(event.thread)
            assert event.thread != "parked" or seen.count("parked") > 1

        return FastStream(events, logger=None)

    await run(echo, thread_id="gap")
    await client.erase("gap")
    async with billing():
        for thread in ("handled", "parked"):
            await run(echo, thread_id=thread)
        await until(lambda: len(seen) == 2)
    await run(echo, thread_id="missed")
    await client.backup(file)

    await empty.restore(file)
    async with billing(**where(empty)):
        [note] = await empty.parked()
        await empty.bus.parked.resend(note)
        await until(lambda: len(seen) >= 4)
    assert sorted(seen) == ["handled", "missed", "parked", "parked"]


async def test_a_damaged_file_is_refused_with_nothing_written(run, client, empty, file):
    await run(echo, LARGE)
    await client.backup(file)
    whole = file.read_bytes()
    lines = gzip.decompress(whole).splitlines(keepends=True)
    middle = len(whole) // 2
    damaged = [
        (b"", "damaged"),
        (whole[:-1], "damaged"),
        (whole[:middle], "damaged"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (gzip.compress(b"".join(lines[:-1])), "damaged"),
        ((LOGS / "graph.jsonl").read_bytes(), "not made by"),
        (gzip.compress(b"".join(lines).replace(b'"format":2', b'"format":3', 1)), "Upgrade"),
    ]
    for content, problem in damaged:
        file.write_bytes(content)
        with pytest.raises(UsageError, match=problem):
            await empty.restore(file)
    assert (await stored_counts(empty), await empty.teams()) == (NOTHING, [])


async def test_a_target_in_use_is_refused(run, client, empty, file):
    await run(echo, LARGE)
    await client.backup(file)
    before = await stored_counts(client)
    with pytest.raises(ConflictError, match="not empty"):
        await client.restore(file)
    assert await stored_counts(client) == before

    for _ in range(2):
        async with handloom.serve(echo, **where(empty)):
            with pytest.raises(ConflictError, match="live workers"):
                await empty.restore(file)
    assert await stored_counts(empty) == NOTHING
    await empty.restore(file)
    with pytest.raises(ConflictError, match="not empty"):
        await empty.restore(file)


async def test_a_restore_that_died_keeps_workers_out_until_it_is_repeated(
    run, client, empty, serve, file, monkeypatch
):
    for _ in range(3):
        await run(echo, LARGE, thread_id="t")
    await client.backup(file)
    monkeypatch.setattr("handloom.bus.appender.LARGEST_BATCH", 5)
    dies_after(monkeypatch, empty.bus.log.appender, "send", 1)
    with pytest.raises(Death):
        await empty.restore(file)
    with pytest.raises(ConflictError, match="being restored"):
        await serve(echo, **where(empty))

    await empty.restore(file)
    # The first line names the tenant.
    assert (await exported(empty, "t"))[1:] == (await exported(client, "t"))[1:]
    await serve(echo, **where(empty))


async def test_format_1_opens_and_what_is_written_says_format_2(client, empty, file):
    await client.import_thread(LOGS / "swarm.jsonl")
    assert json.loads((await exported(client, "swarm"))[0])["format"] == 2
    await client.backup(file)
    header, *records = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
    assert json.loads(header)["format"] == 2

    older = header.replace(b'"format":2', b'"format":1')
    file.write_bytes(gzip.compress(b"".join([older, *records])))
    await empty.restore(file)
    assert (await empty.result("swarm")).output == "Refunded."
    assert (await events_of(empty, "swarm"))[0].format == 1


@pytest.mark.parametrize("cut_off", [False, True])
async def test_a_restored_run_asks_before_an_effect_that_may_have_happened_since(
    client, empty, provider, serve, file, monkeypatch, cut_off
):
    till = Till(provider)
    answer, saved = provider.script, asyncio.Event()

    async def once_saved(request):
        await until(saved.is_set)
        return answer(request)

    provider.script = once_saved
    await serve(till.agent)
    await client.start(till.agent, "Pay.", thread_id="t")
    await until(lambda: provider.requests)
    await client.backup(file)
    saved.set()
    assert (await client.result("t")).output == "Paid 5."

    if cut_off:
        dies_after(monkeypatch, empty.bus.registry, "deploy", 0)
        with pytest.raises(Death):
            await empty.restore(file)
    await empty.restore(file)
    assert len(await events_of(empty, "t", Restored)) == 1
    await serve(till.agent, **where(empty))
    [request] = (await empty.result("t")).requests
    assert (request.tool, "backup" in request.problem, len(till.paid)) == ("pay", True, 1)


async def test_a_restored_run_that_a_timer_may_have_woken_asks_first(
    client, empty, provider, serve, file
):
    till = Till(provider)
    team = RoundRobin("desk", [handloom.Human("person", timeout=60), till.agent], max_turns=2)
    await serve(team)
    [question] = (await client.run(team, "Pay.", thread_id="t")).requests
    await client.backup(file)

    await empty.restore(file)
    await serve(team, **where(empty))
    await empty.resolve("t", question.id, "Go on.")
    [request] = (await empty.result("t")).requests
    assert (request.tool, "backup" in request.problem, till.paid) == ("pay", True, [])
