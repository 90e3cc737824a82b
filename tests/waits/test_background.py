import io
from typing import TypedDict

import pytest

from handloom import Agent, ConflictError, Graph, Swarm, handoff, node, tool
from handloom.core.views.items import Note, Task, ToolCall
from handloom.core.views.updates import Updates
from handloom.testing import Call, replay_async
from handloom.worker.retention import Retention
from handloom_contracts import facts
from tests.support.waiting import events_of

REFUND = Call("refund", {"amount": 5})


def repeat(request):
    return request.results[-1]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(approval=True, background=True, approval_timeout=86400)
    def refund(amount: int) -> str:
        """Refund an order."""
        paid.append(amount)
        return f"refunded {amount}"

    return refund


@pytest.fixture
def clerk(refund):
    return Agent("clerk", "gpt-6-luna", tools=[refund])


async def shown(client, thread):
    updates, items = Updates(thread), {}
    for event in await events_of(client, thread):
        items |= {item.id: item.content for item in updates.add(event).items}
    return [content for content in items.values() if content]


async def test_the_chat_goes_on_and_the_answer_makes_the_call_once(
    run, client, provider, clerk, paid
):
    provider.script = {"clerk": [[REFUND, REFUND], repeat, REFUND, "Not yet.", repeat]}
    first = await run(clerk)
    thread, [request] = first.thread_id, first.pending
    assert (first.status, first.requests) == ("completed", ())
    assert first.output.startswith("Pending")
    assert (request.arguments, request.background) == ({"amount": 5}, True)

    second = await run(clerk, "And my refund?", thread_id=thread)
    assert second.pending == await client.requests(thread) == [request]
    assert (await client.snapshot(thread)).requests == [request]
    assert paid == []

    started = await client.approve(thread, request.id, {"amount": 4})
    told = await client.result(thread, started.run_id)
    assert (told.status, told.pending, paid) == ("completed", (), [4])
    assert told.output.endswith("refunded 4")
    assert [message.role for message in told.messages] == ["assistant"]
    assert (await client.result(thread, first.run_id)).output == first.output
    with pytest.raises(ConflictError):
        await client.approve(thread, request.id)

    items = await shown(client, thread)
    assert [i.text for i in items if isinstance(i, Task)] == ["Begin.", "And my refund?"]
    assert [i.what for i in items if isinstance(i, Note)] == ["pending", "answered", "resumed"]
    assert [i for i in items if isinstance(i, ToolCall)][-1].edited == '{"amount":4}'
    export = b"".join([line async for line in client.export_lines(thread)])
    await replay_async(io.BytesIO(export), clerk)
    copy = await client.import_thread(io.BytesIO(export), "copy")
    assert ((await client.result(copy.thread_id)).output, paid) == (told.output, [4])


async def test_a_withdrawn_call_is_never_made_and_the_agent_hears_so(
    run, client, provider, clerk, paid
):
    provider.script = {"clerk": [REFUND, "Asked.", "It is off."]}
    first = await run(clerk)
    thread, [request] = first.thread_id, first.pending
    await client.withdraw(thread, request.id, by="ann")
    for late in client.approve, client.withdraw:
        with pytest.raises(ConflictError):
            await late(thread, request.id)
    assert ((await run(clerk, "Well?", thread_id=thread)).pending, paid) == ((), [])
    assert "was withdrawn" in provider.requests[-1].text
    assert Note("withdrawn", ("ann",)) in await shown(client, thread)
    export = b"".join([line async for line in client.export_lines(thread)])
    await replay_async(io.BytesIO(export), clerk)


async def test_a_pending_call_holds_off_retention(run, client, provider, clerk):
    provider.script = {"clerk": [REFUND, "Asked."]}
    result = await run(clerk)
    retention = Retention(client.engine, "clerk", days=1e-11)
    await retention.sweep()
    await client.withdraw(result.thread_id, result.pending[0].id)
    assert not await events_of(client, result.thread_id, facts.Erased)
    await retention.sweep()
    assert await events_of(client, result.thread_id, facts.Erased)


async def test_a_fork_has_its_own_copy_of_the_request(run, client, provider, clerk, paid):
    provider.script = {"clerk": [REFUND, "Asked.", repeat]}
    first = await run(clerk)
    fork = (await client.fork(first.thread_id)).thread_id
    [request] = await client.requests(fork)
    assert request.forked_from == first.thread_id
    started = await client.reject(fork, request.id, "No receipt.", by="ann")
    assert "Rejected by ann. No receipt." in (await client.result(fork, started.run_id)).output
    assert (len(await client.requests(first.thread_id)), paid) == (1, [])


def test_a_request_that_nobody_answers_is_rejected_in_a_new_run(harness, clerk, paid):
    desk = harness(clerk, {"clerk": [REFUND, "Asked.", repeat]})
    thread = desk.run("Refund me.").thread_id
    desk.advance(86401)
    assert ("Nobody answered" in desk.client.result(thread).output, paid) == (True, [])


async def test_a_swarm_stays_with_its_agent_after_the_call(run, client, provider, clerk, paid):
    front = Agent("front", "gpt-6-luna", tools=[handoff(clerk)])
    team = Swarm("desk", [front, clerk])
    provider.script = {
        "front": [Call("transfer_to_clerk", {})],
        "clerk": [REFUND, "Asked.", repeat, "You are welcome."],
    }
    first = await run(team)
    started = await client.approve(first.thread_id, first.pending[0].id)
    assert (await client.result(first.thread_id, started.run_id)).output == "refunded 5"
    assert (await run(team, "Thanks.", thread_id=first.thread_id)).output == "You are welcome."


async def test_a_nested_agents_call_keeps_the_outer_state(run, client, provider, clerk, paid):
    class State(TypedDict, total=False):
        visits: int

    count = node(name="count")(lambda ctx: {"visits": ctx.state.get("visits", 0) + 1})
    inner = Graph("inner", [clerk])
    team = Graph("desk", [count, inner], state=State).edge(count, inner)
    provider.script = {"clerk": [REFUND, "Asked.", repeat, "Hello."]}
    first = await run(team)
    started = await client.approve(first.thread_id, first.pending[0].id)
    assert (await client.result(first.thread_id, started.run_id)).output == "refunded 5"
    assert (await run(team, "Hi.", thread_id=first.thread_id)).state == {"visits": 2}
    assert (await client.result(first.thread_id, first.run_id)).state == {"visits": 1}
    assert len(await events_of(client, first.thread_id, facts.ToolStarted)) == 1
