import pytest

from handloom import Human, NotFoundError, UsageError, node
from handloom.settings import Settings
from handloom.worker.retention import Retention
from handloom_contracts.facts import Erased
from tests.history.common import stored_counts
from tests.support.waiting import events_of, until

AN_INSTANT = 1e-11


@node
def echo(ctx):
    return ctx.task


async def erased(client, *threads):
    return [thread for thread in threads if await events_of(client, thread, Erased)]


def test_it_is_off_unless_it_is_given_an_age(monkeypatch):
    assert Settings.read().retention_days is None
    for wrong in ("0", "-1", "nan", "a week"):
        monkeypatch.setenv("HANDLOOM_RETENTION_DAYS", wrong)
        with pytest.raises(UsageError, match="HANDLOOM_RETENTION_DAYS"):
            Settings.read()


async def test_workers_erase_finished_threads_whole(client, serve, monkeypatch):
    monkeypatch.setenv("HANDLOOM_RETENTION_DAYS", str(0.3 / 86400))
    await serve(echo)
    await client.start(echo, "large " * 10_000, thread_id="t")

    async def only_a_tombstone():
        counts = await stored_counts(client)
        return (counts["log"], counts["blobs"]) == (1, 0) and await erased(client, "t")

    await until(only_a_tombstone)
    with pytest.raises(NotFoundError, match="erased"):
        await client.start(echo, "More.", thread_id="t")


async def test_only_threads_that_are_old_and_finished_go(run, client):
    person = Human("person")
    await run(echo, thread_id="finished")
    await client.fork("finished", None, "fork")
    await run(echo, thread_id="waiting")
    [request] = (await run(person, thread_id="waiting")).requests
    await client.fork("waiting", None, "waiting fork")
    threads = ("finished", "fork", "waiting", "waiting fork")

    await Retention(client.engine, "echo", 1).sweep()
    assert await erased(client, *threads) == []
    retention = Retention(client.engine, "echo", AN_INSTANT)
    await retention.sweep()
    assert await erased(client, *threads) == ["finished", "fork"]

    await client.resolve("waiting", request.id, "Yes.")
    await client.result("waiting")
    await retention.sweep()
    assert await erased(client, *threads) == ["finished", "fork", "waiting"]


async def test_a_run_that_starts_at_the_last_moment_keeps_its_thread(run, client, monkeypatch):
    await run(echo, "First.", thread_id="t")
    append = client.bus.log.append

    async def overtaken(events, after):
        monkeypatch.setattr(client.bus.log, "append", append)
        await run(Human("person"), "Second.", thread_id="t")
        return await append(events, after)

    monkeypatch.setattr(client.bus.log, "append", overtaken)
    await Retention(client.engine, "echo", AN_INSTANT).sweep()
    snapshot = await client.snapshot("t")
    assert (snapshot.status, snapshot.messages[0].text) == ("waiting", "First.")
