import json

import pytest

from handloom import Context, node
from tests.contracts.test_published import EVENT
from tests.support.waiting import until

pytestmark = pytest.mark.malformed_events


@node
def echo(ctx: Context) -> str:
    return ctx.task


def event(**changes):
    return json.dumps(EVENT | {"thread": "bad"} | changes).encode()


@pytest.mark.parametrize("to", ["echo~echo", "_control"])
async def test_bad_events_for_a_worker_are_parked_and_block_nothing(run, client, monkeypatch, to):
    # With one slot, a bad event that held on to it would stop all work.
    monkeypatch.setenv("HANDLOOM_CONCURRENCY", "1")
    planted = {
        b"": "not a Handloom event",
        b"\xff{": "not a Handloom event",
        b"[]": "not a Handloom event",
        event(data={"met": []}): "not a Handloom event",
        event(thread="another"): "not the one in its subject",
        event(type="handloom.unheard_of"): "unknown event 'handloom.unheard_of'",
        event(format=3): "of format 3",
    }
    subject = client.bus.subjects.event("bad", "checked", "_", to)
    for body in planted:
        await client.bus.js.publish(subject, body)

    assert (await run(echo, "Still here.")).output == "Still here."

    async def all_parked():
        notes = await client.bus.parked.all("worker")
        return len(notes) == len(planted) and sorted(notes, key=lambda note: note.sequence)

    for note, reason in zip(await until(all_parked), planted.values(), strict=True):
        assert (note.thread, reason in note.reason) == ("bad", True)


async def test_a_thread_goes_on_past_a_malformed_message(run, client):
    await run(echo, "One.", thread_id="t")
    await client.bus.js.publish(client.bus.subjects.event("t", "replied", "_", "echo~echo"), b"{")
    assert (await run(echo, "Two.", thread_id="t")).output == "Two."
    assert [note.thread for note in await until(client.bus.parked.all)] == ["t"]


async def test_a_client_passes_over_a_well_numbered_event_that_does_not_fold(run, client):
    await run(echo, "One.", thread_id="t")
    position = (await client.snapshot("t")).position + 1
    subject = client.bus.subjects.event("t", "checked", "_", "_")
    await client.bus.js.publish(subject, event(thread="t", position=position))
    await client.start("echo", "Two.", thread_id="t")
    assert (await client.result("t")).output == "Two."
    assert "handloom.checked" not in [each.type async for each in client.events("t")]
