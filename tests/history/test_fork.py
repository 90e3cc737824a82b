import asyncio

import pytest

import handloom
from handloom import Budget, ConflictError, NotFoundError, RoundRobin, node
from handloom_contracts import facts
from tests.history.common import Death, Till, dies_after, exported, position_of
from tests.support.waiting import events_of

LARGE = "large " * 10_000


@node
def echo(ctx):
    return ctx.task


async def test_no_position_repeats_a_payment_or_a_recorded_call(run, client, provider):
    till = Till(provider)
    await run(till.agent, thread_id="t")
    events = await events_of(client, "t")
    announced = await position_of(client, "t", facts.ModelReplied)
    finished = await position_of(client, "t", facts.ToolFinished)

    for position in range(1, len(events) + 1):
        payments, requests = len(till.paid), len(provider.requests)
        result = await client.result((await client.fork("t", position)).thread_id)
        if announced <= position < finished:
            [request] = result.requests
            assert (request.kind, request.arguments) == ("outcome_unknown", {"amount": 5})
            await client.resolve(result.thread_id, request.id, "Paid 5.")
            result = await client.result(result.thread_id)
        elif position < announced:
            # This payment is the fork's own, with a key of its own, so it is asked first.
            [request] = result.requests
            assert (request.kind, request.forked_from, len(till.paid)) == (
                "approval",
                "t",
                payments,
            )
            await client.approve(result.thread_id, request.id)
            result = await client.result(result.thread_id)
        assert (result.status, result.output) == ("completed", "Paid 5.")
        assert len(till.paid) - payments == (position < announced)
        recorded = sum(bool(getattr(e.data, "usage", None)) for e in events[:position])
        assert len(provider.requests) - requests == 2 - recorded
    assert len(set(till.paid)) == len(till.paid)
    assert await events_of(client, "t") == events


async def test_an_idempotent_call_is_made_again_with_its_key(run, client, provider):
    till = Till(provider, idempotent=True)
    await run(till.agent, thread_id="t")
    for kind in (facts.ModelReplied, facts.ToolStarted):
        fork = await client.fork("t", await position_of(client, "t", kind))
        assert (await client.result(fork.thread_id)).status == "completed"
    assert till.paid == [till.paid[0]] * 3


@pytest.mark.parametrize("kind", [facts.ModelReplied, facts.RunPaused, facts.Answered])
async def test_an_approval_does_not_hide_that_the_source_has_paid(run, client, provider, kind):
    till = Till(provider, approval=True)
    [request] = (await run(till.agent, thread_id="t")).requests
    await client.approve("t", request.id)
    await client.result("t")

    await client.fork("t", position := await position_of(client, "t", kind), "fork")
    await client.fork("fork", position, "fork of fork")
    for thread in ("fork", "fork of fork"):
        [request] = (await client.result(thread)).requests
        if kind is not facts.Answered:
            await client.approve(thread, request.id)
            [request] = (await client.result(thread)).requests
        assert (request.kind, len(till.paid)) == ("outcome_unknown", 1)

    await client.approve("fork of fork", request.id)
    assert (await client.result("fork of fork")).status == "completed"
    assert till.paid == [till.paid[0]] * 2


async def test_a_call_that_the_source_rejected_needs_one_approval(run, client, provider):
    till = Till(provider, approval=True)
    [request] = (await run(till.agent, thread_id="t")).requests
    await client.reject("t", request.id)
    await client.result("t")

    await client.fork("t", await position_of(client, "t", facts.RunPaused), "fork")
    await client.approve("fork", request.id)
    assert (await client.result("fork")).output == "Paid 5."
    assert len(till.paid) == 1


async def test_a_timeout_starts_again_and_fires(run, client, provider):
    till = Till(provider, approval=True, approval_timeout=0.4)
    await run(till.agent, thread_id="t")
    await client.result("t", wait=True)

    await client.fork("t", await position_of(client, "t", facts.Asked), "fork")
    assert "Nobody answered" in (await client.result("fork", wait=True)).output
    forked, answered = await events_of(client, "fork", facts.Forked, facts.Answered)
    assert (answered.time - forked.time).total_seconds() >= 0.4


async def test_a_run_that_passed_its_deadline_can_be_forked(run, client):
    slow = [True]

    @node
    async def work(ctx):
        await asyncio.sleep(60 if slow and slow.pop() else 0)
        return "Done."

    result = await run(work, thread_id="t", budget=Budget(seconds=2))
    assert result.stop_reason == "deadline"
    assert (await client.result((await client.fork("t", 2)).thread_id)).output == "Done."


async def test_a_fork_owns_its_large_values_and_goes_on(run, client):
    await run(echo, LARGE, thread_id="a.b *")
    await client.fork("a.b *", new_thread_id="新 >")
    await client.erase("a.b *")
    await run(echo, "More.", thread_id="新 >")
    async with handloom.connect() as fresh:
        messages = (await fresh.snapshot("新 >")).messages
    assert [message.text for message in messages] == [LARGE, LARGE, "More.", "More."]


@pytest.mark.parametrize("appends", [0, 1, 2])
async def test_a_fork_that_died_is_finished_by_repeating_it(run, client, monkeypatch, appends):
    team = RoundRobin("long", [echo], max_turns=8, max_repeats=None)
    await run(team, thread_id="t")
    monkeypatch.setattr("handloom.bus.appender.LARGEST_BATCH", 6)
    dies_after(monkeypatch, client.bus.log, "append", appends)
    with pytest.raises(Death):
        await client.fork("t", new_thread_id="fork")
    if appends:
        with pytest.raises(ConflictError, match="unfinished copy"):
            await client.start(team, "More.", thread_id="fork")

    first, second = await asyncio.gather(*(client.fork("t", None, "fork") for _ in range(2)))
    source, (*copies, last) = await events_of(client, "t"), await events_of(client, "fork")
    assert [event.id for event in copies] == [event.id for event in source]
    assert isinstance(last.data, facts.Forked)
    await run(team, thread_id="t")
    assert first == second == await client.fork("t", new_thread_id="fork")


async def test_refusals_change_nothing(run, client):
    await run(echo, thread_id="t")
    await run(echo, thread_id="other")
    await client.fork("t", 2, "fork")
    before = await exported(client, "other")
    for position in (0, -1, 99):
        with pytest.raises(NotFoundError, match="positions 1 to 4"):
            await client.fork("t", position)
    with pytest.raises(NotFoundError, match="no thread"):
        await client.fork("missing")
    for target in ("other", "fork", "t"):
        with pytest.raises(ConflictError, match="another thread id"):
            await client.fork("t", 3, target)
    await client.erase("fork")
    with pytest.raises(NotFoundError, match="erased"):
        await client.fork("t", 2, "fork")
    assert await exported(client, "other") == before


async def test_a_message_that_workers_passed_over_is_not_copied(run, client):
    await run(echo, thread_id="t")
    replied = (await events_of(client, "t", facts.Replied))[0]
    stray = replied.model_copy(update={"position": 5})
    await client.bus.js.publish(client.bus.subjects.event("t", "replied", "_", "_"), stray.encode())
    await client.start(echo, "More.", thread_id="t")

    fork = await client.fork("t")
    assert (await client.result(fork.thread_id)).output == "More."
