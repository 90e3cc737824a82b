"""The read model equals a fold of the log, over seeded random histories."""

import asyncio
import random
from contextlib import suppress

import pytest

from handloom import Parallel, RoundRobin, node
from handloom.client.history.copying import _moved
from handloom.core.fold import fold
from handloom.errors import HandloomError
from handloom.projector import rebuild
from handloom_contracts import facts
from handloom_contracts.messages import Message, ToolCall, Usage
from tests.projector.logs import Script, as_expected, everything, expected_runs, expected_thread


@node
def left(ctx):
    return "unused"


@node
def right(ctx):
    return "unused"


PAIR = Parallel("pair", [left, right])
TEAMS = [
    RoundRobin("ring", [left, right], max_turns=3).spec(),
    PAIR.spec(),
    RoundRobin("nest", [PAIR], max_turns=2).spec(),
]


def step(rng, task):
    """Something that a worker might record next."""
    said = Message(role="assistant", text=f"said {rng.random():.4f}")
    if task.model_call:
        priced = rng.random() < 0.8
        usage = Usage(model_calls=1, input_tokens=9, cost=0.25 * priced, unpriced_calls=not priced)
        calls = tuple(ToolCall(id=str(n), name="pay") for n in range(rng.randint(1, 2)))
        calling = facts.ModelReplied(message=Message(role="assistant", calls=calls), usage=usage)
        lost = facts.ModelStarted(model="m", provider="p")
        return rng.choice([calling, calling, facts.Replied(message=said, usage=usage), lost])
    if not (calls := [call for call in task.calls.values() if not call.result]):
        calling = facts.ModelStarted(model="m", provider="p")
        return rng.choice([calling, calling, facts.Replied(message=said), facts.Failed(reason="x")])
    if not (free := [call for call in calls if not call.waits]):
        return facts.Suspended()
    call = free[0]
    if call.running:
        return facts.ToolFinished(call=call.key, tool="pay", message=Message(role="tool"))
    if call.answer or rng.random() < 0.3:
        return facts.ToolStarted(call=call.key, tool="pay")
    return facts.Asked(request=call.key[:8], kind="approval", call=call.key, message=said)


def act(rng, script):
    state, roll = script.state, rng.random()
    run, with_owed = state.run, rng.random() < 0.7
    busy = [task for task in script.nodes if not task.suspended]
    if state.retryable and roll < 0.6:
        script.add(state.retryable.id, state.retryable.root.path, facts.RetryRequested())
    elif state.queue and roll > 0.9:
        script.add(rng.choice(state.queue).run, "", facts.CancelRequested(), with_owed)
    elif not run or roll < 0.08:
        if_busy = rng.choice(["queue", "queue", "steer", "steer", "interrupt"])
        script.request(f"task {roll:.4f}", rng.choice(TEAMS), if_busy, with_owed)
    elif roll < 0.11:
        ending = rng.choice([facts.CancelRequested(), facts.StopRequested()])
        script.add(run.id, run.root.path, ending)
    elif (asked := run.requests()) and roll < 0.25:
        answer = facts.Answered(request=asked[0].data.request, decision="approve", by="me")
        script.add(run.id, asked[0].task, answer)
    elif busy:
        task = rng.choice(busy)
        script.add(run.id, task.path, step(rng, task))


def copy_of(rng, source, name):
    """An unfinished copy of the start of a thread."""
    copy = Script(name)
    copy.events = [
        _moved(event, name) for event in source.events[: rng.randint(1, len(source.events))]
    ]
    copy.state = fold(copy.events)
    return copy


async def check(client, scripts):
    threads, runs, inbox = await everything(client)
    live = {s.id: s for s in scripts if s.events and not s.state.copying}
    assert {thread.thread_id for thread in threads} == set(live)
    for thread in threads:
        events, usage = live[thread.thread_id].events, thread.usage
        found = thread.status, thread.position, thread.updated, thread.runs
        assert (*found, usage.cost, usage.tokens) == expected_thread(events)
        assert [as_expected(run) for run in runs[thread.thread_id]] == expected_runs(events)
        copies = [event for event in events if event.origin]
        assert thread.forked_from == (copies[-1].origin if copies else None)
        assert thread.forked_at == (len(copies) or None)
    asked = [e for s in live.values() if s.state.run for e in s.state.run.requests()]
    assert sorted((r.thread_id, r.id, r.asked) for r in inbox) == sorted(
        (event.thread, event.data.request, event.time) for event in asked
    )
    return {run.status for found in runs.values() for run in found}


@pytest.mark.parametrize("seed", range(3))
async def test_equals_a_fold_at_every_stop_and_after_a_rebuild(client, projector, seed):
    rng, scripts, statuses = random.Random(seed), [Script(f"t.{n}") for n in range(12)], set()
    for stop in range(8):
        for script in scripts:
            if script.state.copying:
                run = script.state.run
                script.add(run.id if run else "", run.root.path if run else "", facts.Forked())
            for _ in range(rng.randint(1, 14)):
                with suppress(HandloomError):
                    act(rng, script)
        scripts.append(copy_of(rng, rng.choice(scripts), f"fork {stop}"))
        await asyncio.gather(*(script.store(client.bus) for script in scripts))
        statuses |= await check(client, scripts)

    kinds = {event.data.type for script in scripts for event in script.events}
    assert kinds >= {"retry_requested", "cancel_requested", "steered", "answered", "forked"}
    assert len(statuses) == 7
    assert await client.parked() == []
    live = await everything(client)
    await rebuild(client.bus)
    assert await everything(client) == live
