"""A fork asks before anything that may have an effect."""

import pytest

from handloom import Agent, Budget, Human, RoundRobin
from handloom.testing import Call
from handloom_contracts import facts
from tests.history.common import MODEL, Till, position_of


async def fork_at_the_start(client, thread_id="t", **options):
    position = await position_of(client, thread_id, facts.RunStarted)
    return await client.result((await client.fork(thread_id, position, **options)).thread_id)


@pytest.mark.parametrize("options", [{}, {"idempotent": True}, {"recover": lambda amount: None}])
async def test_it_asks_staff_first_and_a_rejection_makes_no_call(run, client, provider, options):
    till = Till(provider, **options)
    await run(till.agent, thread_id="t")
    [request] = (await fork_at_the_start(client)).requests
    assert (request.kind, request.approver, request.forked_from) == ("approval", "staff", "t")
    await client.reject(request.thread_id, request.id)
    assert ((await client.result(request.thread_id)).status, len(till.paid)) == ("completed", 1)


@pytest.mark.parametrize(("tool", "fork"), [({"read_only": True}, {}), ({}, {"effects": True})])
async def test_it_does_not_ask_to_read_or_when_told_not_to(run, client, provider, tool, fork):
    till = Till(provider, **tool)
    await run(till.agent, thread_id="t")
    assert ((await fork_at_the_start(client, **fork)).status, len(till.paid)) == ("completed", 2)


@pytest.mark.parametrize("effects", [False, True])
async def test_a_second_refunds_one_approval_is_marked(run, client, provider, effects):
    till = Till(provider, approval=True)
    [request] = (await run(till.agent, thread_id="t")).requests
    assert request.forked_from is None
    [request] = (await fork_at_the_start(client, effects=effects)).requests
    assert request.forked_from == "t"
    await client.approve(request.thread_id, request.id)
    assert (await client.result(request.thread_id)).output == "Paid 5."


async def test_a_copied_question_and_a_new_one_are_marked(run, client):
    await run(RoundRobin("t", [Human("editor")], max_turns=2), thread_id="t")
    await client.fork("t", new_thread_id="fork")
    for _ in range(2):
        [request] = (await client.result("fork")).requests
        assert request.forked_from == "t"
        await client.resolve("fork", request.id, "Fine.")


async def test_it_asks_inside_a_delegate_in_later_runs_and_in_its_own_forks(run, client, provider):
    till = Till(provider)
    manager = Agent("manager", MODEL, tools=[till.agent.as_tool()])
    provider.script = {
        "manager": ["Hello.", *[Call("till", {"task": "Pay."})] * 2],
        "till": Call("pay", {"amount": 5}),
    }
    await run(manager, thread_id="t")
    await client.fork("t", new_thread_id="one", effects=False)
    await client.fork("one", new_thread_id="two")
    for thread, source in (("one", "t"), ("two", "one")):
        [request] = (await run(manager, thread_id=thread)).requests
        assert (request.agent, request.forked_from, till.paid) == ("till", source, [])


@pytest.mark.parametrize("effects", [False, True])
async def test_its_retry_does_not_repeat_what_the_sources_retry_did(run, client, provider, effects):
    till = Till(provider)
    await run(till.agent, thread_id="t", budget=Budget(tool_calls=0))
    await client.retry("t", Budget(tool_calls=5))
    assert (await client.result("t")).status == "completed"

    failed_at = await position_of(client, "t", facts.RunEnded)
    await client.fork("t", failed_at, "fork", effects=effects)
    await client.retry("fork", Budget(tool_calls=5))
    [request] = (await client.result("fork")).requests
    assert (request.kind, len(till.paid)) == ("outcome_unknown", 1)
