"""Lists by owner and label, and requests that outlive their runs."""

from datetime import UTC, datetime

import pytest

from handloom import RoundRobin, Wait
from handloom.errors import ForbiddenError, UsageError
from handloom.projector import rebuild
from handloom.testing import Call
from tests.gateway.teams import cashier, echo
from tests.projector.logs import finished


async def listed(client, **filters):
    return sorted(thread.thread_id for thread in (await client.threads(**filters)).items)


async def test_filters_by_owner_and_labels(client, projector, run):
    await run(echo, thread_id="a1", user="alice", labels={"plan": "free", "lang": "fr"})
    await run(echo, thread_id="a2", user="alice", labels={"plan": "pro"})
    await run(echo, thread_id="b", user="bob", labels={"plan": "pro", "sum": "1=1"})
    await run(echo, thread_id="nobody's")
    assert await listed(client, labels={"plan": "free"}) == ["a1"]
    await run(echo, thread_id="a1", labels={"plan": "pro"})
    await client.fork("a1", new_thread_id="fork")

    for _ in ("live", "rebuilt"):
        assert await listed(client, user="alice") == ["a1", "a2", "fork"]
        assert await listed(client, labels={"plan": "free"}) == []
        assert await listed(client, labels={"plan": "pro", "lang": "fr"}) == ["a1", "fork"]
        assert await listed(client, user="bob", labels={"sum": "1=1"}) == ["b"]
        await rebuild(client.bus)
    [fork] = (await client.threads(forked_from="a1")).items
    assert (fork.user, fork.labels) == ("alice", {"plan": "pro", "lang": "fr"})


async def test_an_owner_is_for_good(client, run):
    await run(echo, thread_id="hers", user="alice")
    await run(echo, thread_id="nobody's")
    await client.fork("hers", new_thread_id="fork")
    for thread in ("hers", "nobody's", "fork"):
        with pytest.raises(ForbiddenError):
            await client.start(echo, "Mine.", thread_id=thread, user="bob")
    with pytest.raises(UsageError, match="labels"):
        await client.start(echo, "Hi.", labels={"a=b": "c"})


@pytest.mark.parametrize("closing", ["approve", "withdraw"])
async def test_a_background_request_stays_in_the_inbox(client, projector, run, provider, closing):
    provider.script = lambda request: "Done." if request.results else Call("refund", {"amount": 5})
    await run(cashier([], background=True, approver="user"), thread_id="t", user="alice")
    [request] = (await client.inbox(user="alice")).items
    assert (
        (await client.inbox(user="bob")).items == (await client.inbox(approver="staff")).items == []
    )
    assert await listed(client, status="completed") == ["t"]
    assert await listed(client, finished_before=datetime.now(UTC)) == []

    await getattr(client, closing)("t", request.id)
    await client.result("t")
    assert (await client.inbox()).items == []
    assert await listed(client, status="completed", finished_before=datetime.now(UTC)) == ["t"]
    assert await client.parked() == []


async def test_waits_and_signals_are_no_misfits(client, projector, serve):
    await serve(team := RoundRobin("order", [Wait("paid"), echo], max_turns=2))
    await client.run(team, "Begin.", thread_id="t")
    assert await listed(client, status="waiting") == ["t"]
    await client.signal("t", "paid", 5)
    await client.result("t", wait=True)
    [thread] = (await client.threads()).items
    assert (thread.position, await client.parked()) == ((await client.snapshot("t")).position, [])


@pytest.mark.malformed_events
async def test_a_copy_after_the_fork_does_not_count(client, projector):
    source = await finished(client.bus, "source")
    await client.fork("source", new_thread_id="fork")
    [before] = (await client.threads(forked_from="source")).items
    late = {"thread": "fork", "origin": "source", "position": before.position + 1, "run": "late"}
    tail = await client.bus.log.tail("fork")
    await client.bus.log.append([source.events[0].model_copy(update=late)], tail)
    assert (await client.threads(forked_from="source")).items == [before]
