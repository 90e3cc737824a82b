"""Bad events, erasure, and databases that cannot be trusted."""

import json
import sqlite3
from contextlib import closing

import pytest

from handloom import NotFoundError
from handloom.bus.server import streams
from handloom.projector import projecting, rebuild
from handloom_contracts import facts
from handloom_contracts.messages import Message
from tests.projector.logs import Script, everything, finished, spec
from tests.support.waiting import until


def holds(projector, text):
    return any(text.encode() in file.read_bytes() for file in projector.path.parent.iterdir())


@pytest.mark.malformed_events
async def test_malformed_events_are_parked_and_block_nothing(client, projector):
    bus = client.bus
    script = await Script("t").request("Go.", spec()).store(bus)
    last = json.loads(script.events[-1].encode())
    bodies = [
        b"not json",
        json.dumps(last | {"position": 9}),
        json.dumps(last | {"position": 3, "thread": "other"}),
        json.dumps(last | {"position": 3}),
        json.dumps(last | {"position": 3, "type": "handloom.run_ended", "data": {}}),
        json.dumps(last),
    ]
    sequences = []
    for body in bodies:
        body = body if isinstance(body, bytes) else body.encode()
        sequences.append(await bus.js.publish(bus.subjects.event("t", "x", "_", "_"), body))
    sequences.append(await bus.js.publish(bus.subjects.under("event.%74.x._._"), b"{}"))
    script.sequence = sequences[-2]
    await script.reply("Done.").store(bus)

    [thread] = (await client.threads()).items
    assert (thread.status, thread.position) == ("completed", script.state.position)
    assert sorted(note.sequence for note in await client.parked("projector")) == sequences


async def test_of_two_events_at_one_position_the_one_that_folds_counts(client, projector):
    script = await Script("t").request("Go.", spec()).store(client.bus)
    asked = facts.Asked(request="r", kind="question", call="c", message=Message(role="user"))
    changes = {"position": 3, "task": "no/such#1", "type": "handloom.asked", "data": asked}
    stray = script.ask("Real?").events[2].model_copy(update=changes)
    script.sequence = parked = (await client.bus.log.append([stray], script.sequence))[0]
    await client.threads()
    await script.store(client.bus)

    assert (await client.inbox()).items == await client.requests("t")
    assert [note.sequence for note in await client.parked("projector")] == [parked]


@pytest.mark.malformed_events
async def test_an_unknown_event_is_parked_and_those_after_it_count(client, projector):
    script = Script("t").request("Go.", spec()).step(facts.Suspected()).reply("Done.")
    script.events[2] = script.events[2].model_copy(update={"type": "handloom.from_the_future"})
    await script.store(client.bus)

    assert [thread.output for thread in (await client.threads()).items] == ["Done."]
    [note] = await client.parked("projector")
    assert "from_the_future" in note.reason


async def test_erasure_leaves_no_byte_and_a_rebuild_revives_nothing(client, projector):
    # Rows that grow are moved between pages, and leave copies behind.
    scripts = [Script(f"t{n}").request(f"MARK{n % 2} task", spec()) for n in range(40)]
    for script in scripts:
        await script.store(client.bus)
    await client.threads()
    for n, script in enumerate(scripts):
        script.reply(f"MARK{n % 2} " * 30).request(f"MARK{n % 2}", spec()).ask(f"MARK{n % 2}?")
        await script.store(client.bus)
        await client.threads()
    assert holds(projector, "MARK1")

    for script in scripts[1::2]:
        await client.erase(script.id)
    before = threads, _, inbox = await everything(client)
    assert (len(threads), len(inbox)) == (20, 20)
    await until(lambda: not holds(projector, "MARK1") and not holds(projector, "mark1"))
    assert holds(projector, "MARK0")

    await rebuild(client.bus)
    assert await everything(client) == before
    assert not holds(projector, "MARK1")
    with pytest.raises(NotFoundError, match="erased"):
        await client.runs("t1")
    assert await client.parked() == []


async def test_erasure_reaches_the_file_of_a_projector_that_has_stopped(client):
    await finished(client.bus, "kept")
    await finished(client.bus, "t", "MARKER")
    async with projecting(client.bus) as projector:
        assert holds(projector, "MARKER")
    await client.erase("t")
    assert not holds(projector, "MARKER")
    async with projecting(client.bus):
        assert await listed(client) == ["kept"]


async def test_erasing_the_last_thread_read_is_no_reason_to_rebuild(client, projector, caplog):
    await finished(client.bus, "t")
    await client.threads()
    await client.erase("t")
    assert (await client.threads()).items == []
    assert "again" not in caplog.text


async def replace_log(bus):
    await bus.js.api(f"STREAM.DELETE.{bus.log.stream}")
    await streams.ensure(bus.js, bus.subjects, 1)


async def listed(client):
    return sorted(thread.thread_id for thread in (await client.threads()).items)


@pytest.mark.parametrize(
    ("since", "why"), [([], "ahead of the log"), (["x", "y"], "from another log")]
)
@pytest.mark.parametrize("live", [False, True])
async def test_a_log_that_lost_its_tail_is_projected_again(client, caplog, live, since, why):
    bus = client.bus
    kept = await finished(bus, "kept")
    await finished(bus, "lost")

    async def restore():
        await replace_log(bus)
        await bus.log.append(kept.events, 0)
        for thread in since:
            await finished(bus, thread)

    async with projecting(bus) as projector:
        assert await listed(client) == ["kept", "lost"]
        if live:
            await restore()
            await until(lambda: projector.ready and "again" in caplog.text)
            assert await listed(client) == ["kept", *since]
            return
    await restore()
    async with projecting(bus):
        assert await listed(client) == ["kept", *since]
    assert why in caplog.text


def older_layout(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript("PRAGMA user_version = 1; ALTER TABLE threads RENAME TO old;")


def torn_page(path):
    with path.open("r+b") as file:
        file.seek(4096 * 2)
        file.write(b"\xff" * 4096)


def garbled_row(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript("UPDATE threads SET record = '{';")


def no_mark(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript("DELETE FROM mark;")


def other_file(path):
    path.write_bytes(b"not a database" * 999)


def deleted(path):
    path.unlink()


@pytest.mark.parametrize(
    "harm", [older_layout, torn_page, garbled_row, no_mark, other_file, deleted]
)
async def test_a_harmed_database_is_built_again_live_or_not(client, caplog, harm):
    await finished(client.bus, "t")
    async with projecting(client.bus) as projector:
        before = await everything(client)
        harm(projector.path)
        assert await everything(client) == before
        assert "again" in caplog.text
    harm(projector.path)
    async with projecting(client.bus):
        assert await everything(client) == before


async def test_a_second_projector_on_one_folder_stands_by(client):
    await finished(client.bus, "t")
    first = projecting(client.bus)
    await first.__aenter__()
    async with projecting(client.bus) as second:
        assert (second.standing_by, second.ready) == (True, False)
        await first.__aexit__(None, None, None)
        await until(lambda: second.ready)
        assert await listed(client) == ["t"]
