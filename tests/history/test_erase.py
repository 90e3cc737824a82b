import asyncio
import secrets
from contextlib import AsyncExitStack

import pytest

import handloom
from handloom import Agent, NotFoundError, node, tool
from handloom.projector import projecting, rebuild
from handloom.testing import Call
from handloom_contracts.facts import Erased
from tests.history.common import MODEL, NOTHING, Death, Till, dies_after, files_with, stored_counts
from tests.support.waiting import events_of, until

TOMBSTONE_ALONE = NOTHING | {"log": 1}


@node
def echo(ctx):
    return ctx.task


async def wiped(client):
    return await stored_counts(client) == TOMBSTONE_ALONE


async def test_no_file_of_the_data_folder_keeps_a_marker(tmp_path, provider):
    data = tmp_path / "data"
    markers = {name: f"{name}-{secrets.token_hex(8)}" for name in ("inline", "blob", "flight")}
    parked, kept = (f"marker-{secrets.token_hex(8)}" for _ in range(2))
    entered = asyncio.Event()

    @tool
    async def wait(note: str) -> str:
        entered.set()
        await asyncio.sleep(60)

    agent = Agent("agent", MODEL, tools=[wait])
    provider.script = {"agent": [Call("wait", {"note": markers["flight"]})]}
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(handloom.connect())
        await stack.enter_async_context(handloom.serve(echo, agent))
        await stack.enter_async_context(projecting(client.bus))
        await client.run(echo, markers["inline"], thread_id="inline")
        await client.run(echo, kept * 3000, thread_id="kept")
        await client.run(echo, f"{markers['blob']} " * 60_000, thread_id="blob")
        await client.start(agent, markers["flight"], thread_id="flight", budget={"seconds": 99})
        await entered.wait()
        event = await anext(client.bus.log.read("inline"))
        for reason in (parked, "The same event failed again."):
            await client.bus.parked.add("billing", event, reason)
        assert len((await client.threads()).items) == 4
        assert all(files_with(data, marker) for marker in markers.values())

        for thread in markers:
            await client.erase(thread)
        gone = [*markers.values(), parked]
        await until(lambda: not any(files_with(data, marker) for marker in gone), 20)
        await rebuild(client.bus)
        assert [thread.thread_id for thread in (await client.threads()).items] == ["kept"]
        counts = await stored_counts(client)
        assert (counts["timers"], counts["parked"]) == (0, 0)
        assert {thread async for thread, _ in client.bus.blobs.names()} == {"kept"}

    assert not any(files_with(data, marker) for marker in gone)
    async with handloom.connect() as client:
        assert (await client.result("kept")).output == kept * 3000
        with pytest.raises(NotFoundError, match="erased"):
            await client.result("blob")


async def test_it_names_every_fork_that_still_holds_copies(run, client):
    await run(echo, thread_id="a")
    await run(echo, '"origin":"a"', thread_id="other")
    await client.fork("other", None, "unrelated")
    await client.fork("a", None, "b")
    await run(echo, thread_id="b")
    await client.fork("b", None, "c")
    await client.fork("c", None, "d")

    assert (await client.erase("c")).forks == ["d"]
    assert (await client.erase("b")).forks == ["d"]
    assert (await client.erase("a")).forks == (await client.erase("a")).forks == ["d"]
    with pytest.raises(NotFoundError, match="no thread"):
        await client.erase("missing")


async def test_it_names_forks_that_hold_only_what_the_thread_had_copied(run, client, tmp_path):
    await run(echo, thread_id="far away")
    await client.export("far away", tmp_path / "export")
    position = (await client.import_thread(tmp_path / "export", "a b.c")).position
    await client.fork("a b.c", position, "child")
    await client.fork("child", 1, "grandchild")

    async with projecting(client.bus):
        listed = (await client.threads(forked_from="a b.c")).items
    sources = {thread.thread_id: thread.forked_from for thread in listed}
    assert sources == {"child": "a b.c", "grandchild": "child"}
    assert (await client.erase("a b.c")).forks == ["child", "grandchild"]
    assert (await client.erase("child")).forks == ["grandchild"]


async def test_a_worker_finishes_the_job_of_a_client_that_died(client, provider, monkeypatch):
    till = Till(provider, approval=True, approval_timeout=99)
    async with handloom.serve(till.agent):
        await client.run(till.agent, "large " * 10_000, thread_id="t")
    dies_after(monkeypatch, client.bus.js, "delete", 0)
    with pytest.raises(Death):
        await client.erase("t")
    assert all([(await stored_counts(client))[name] for name in ("blobs", "timers")])

    async with handloom.serve(till.agent):
        await until(lambda: wiped(client))


async def test_late_writers_bring_nothing_back(client, serve):
    entered, release = asyncio.Event(), asyncio.Event()

    @node
    async def stubborn(ctx):
        entered.set()
        while not release.is_set():
            try:
                await release.wait()
            except asyncio.CancelledError:
                continue
        return "late " * 20_000

    worker = await serve(stubborn)
    await client.start(stubborn, "Begin.", thread_id="t")
    await entered.wait()
    await client.erase("t")
    uploads = (await client.bus.js.api(f"STREAM.INFO.{client.bus.blobs.stream}"))["state"]
    release.set()
    await until(lambda: not any(queue.running for queue in worker.queues))
    after = (await client.bus.js.api(f"STREAM.INFO.{client.bus.blobs.stream}"))["state"]
    assert after["last_seq"] > uploads["last_seq"]
    assert await wiped(client)

    with pytest.raises(NotFoundError, match="erased"):
        await client.start(stubborn, "again " * 20_000, thread_id="t")
    assert await wiped(client)
    [tombstone] = await events_of(client, "t")
    assert tombstone.data == Erased()


async def test_workers_and_other_clients_drop_it_from_their_caches(client, serve):
    worker = await serve(echo)
    async with handloom.connect() as other:
        await other.run(echo, "large " * 10_000, thread_id="t")
        engines = [worker.host.engine, other.engine]

        def cached():
            return [len(c) for each in engines for c in (each._recent, each.bus.blobs._cache)]

        assert all(cached())
        await client.erase("t")
        await until(lambda: not any(cached()))
