import json

import pytest

from handloom import Context, Human, RoundRobin, node
from handloom.bus.log import subject_of
from handloom.errors import UnreadableError
from handloom_contracts.facts import Answered
from tests.contracts.test_published import EVENT
from tests.support.waiting import events_of, until

pytestmark = pytest.mark.malformed_events
ASKING = RoundRobin("asking", [Human("person")], max_turns=1)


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


async def waiting_answer(run, client):
    """A waiting thread, and the very event that would answer it."""
    for thread in "t", "twin":
        [request] = (await run(ASKING, thread_id=thread, request_id="r")).requests
    await client.resolve("twin", request.id, "Yes.")
    [answered] = await events_of(client, "twin", Answered)
    [request] = (await client.result("t")).requests
    data = answered.data.model_copy(update={"request": request.id})
    return answered.model_copy(update={"thread": "t", "data": data})


@pytest.mark.parametrize(
    ("tokens", "fields"),
    [
        ({}, {}),
        ({"type": "replied"}, {}),
        ({"by": "another"}, {}),
        ({"to": "_"}, {}),
        ({"type": "copy", "by": "_", "to": "_"}, {}),
        ({"type": "copy", "by": "_", "to": "_"}, {"origin": "twin"}),
        ({}, {"origin": "twin"}),
    ],
    ids=str,
)
async def test_an_event_counts_only_on_its_own_subject(run, client, tokens, fields):
    answered = await waiting_answer(run, client)
    subject = client.bus.subjects.event(*subject_of(answered)._replace(**tokens))
    await client.bus.js.publish(subject, answered.model_copy(update=fields).encode())
    assert len(await events_of(client, "t", Answered)) == (0 if tokens or fields else 1)


@pytest.mark.parametrize(
    ("known", "newer"),
    [(b'"kind":"graph"', b'"kind":"auction"'), (b'"role":"user"', b'"role":"system"')],
)
async def test_an_event_with_an_unknown_choice_is_left_for_a_newer_worker(
    run, client, known, newer
):
    await run(echo, "One.", thread_id="old")
    first = (await events_of(client, "old"))[0].model_copy(update={"thread": "new"})
    assert known in first.encode()
    subject = client.bus.subjects.event(*subject_of(first))
    await client.bus.js.publish(subject, first.encode().replace(known, newer))

    async def offered_again():
        info = await client.bus.js.api(f"CONSUMER.INFO.{client.bus.log.stream}._control~echo")
        return info["delivered"]["consumer_seq"] > 4 and info["num_ack_pending"] == 1

    await until(offered_again)
    with pytest.raises(UnreadableError, match="Upgrade"):
        await client.result("new")
    assert (await run(echo, "Two.")).output == "Two."


async def test_a_team_of_a_newer_version_hides_no_other(run, client):
    await run(echo)
    subject = client.bus.subjects.under("registry", "team", "newer")
    await client.bus.js.publish(subject, b'{"app": "a", "team": {"kind": "auction"}}')
    assert [each.team.name for each in await client.bus.registry.teams()] == ["echo"]
    with pytest.raises(UnreadableError, match="newer Handloom"):
        await client.start("newer", "Go.")


@pytest.mark.parametrize("bug", [KeyError, ValueError, AssertionError])
async def test_a_bug_in_the_fold_is_loud_and_skips_nothing(client, serve, monkeypatch, caplog, bug):
    def faulty(thread, event):
        raise bug("A bug.")

    monkeypatch.setenv("HANDLOOM_LEASE", "0.3")
    await serve(echo)
    with monkeypatch.context() as patch:
        patch.setattr("handloom.engine.reading.evolve", faulty)
        await client.start(echo, "One.", thread_id="t")
        await until(lambda: "A bug." in caplog.text and "Traceback" in caplog.text)
    assert (await client.result("t")).output == "One."
    assert await client.parked() == []
