"""Approvals, questions and human members."""

import asyncio

import pytest

from handloom import Agent, ConflictError, Human, RoundRobin, UsageError, ask_user, tool
from handloom.testing import Call
from handloom_contracts.facts import Answered
from tests.support.waiting import events_of


@pytest.fixture
def paid():
    return []


@pytest.fixture
def clerk(paid):
    def build(**options):
        @tool(**{"approval": True} | options)
        async def refund(amount: int) -> str:
            paid.append(amount)
            await asyncio.sleep(60 if options.get("timeout") and len(paid) == 1 else 0)
            return "Refunded."

        return Agent("clerk", "gpt-6-luna", tools=[refund, ask_user()])

    return build


def echo(request):
    return " | ".join(request.results)


async def test_an_answer_reaches_its_own_request_once(run, client, provider, clerk, paid):
    provider.script = {"clerk": [[Call("refund", {"amount": n}) for n in (1, 2, 3)], echo]}
    result = await run(clerk(), thread_id="t")
    assert (result.status, result.stop_reason) == ("waiting", "approval")
    first, second, third = sorted(result.requests, key=lambda r: r.arguments["amount"])

    twice = await asyncio.gather(
        *(client.approve("t", third.id) for _ in "12"), return_exceptions=True
    )
    assert sorted(isinstance(each, ConflictError) for each in twice) == [False, True]
    await client.reject("t", first.id, "Too old.", by="ops")
    with pytest.raises(UsageError, match=second.id):
        await client.approve("t", "")
    with pytest.raises(ConflictError, match="approve, reject"):
        await client.resolve("t", second.id, "Refunded.")
    assert [r.id for r in (await client.result("t")).requests] == [second.id]
    assert paid == [3]

    await client.approve("t", second.id, {"amount": 20})
    rejected, edited, approved = (await client.result("t")).output.split(" | ")
    assert paid == [3, 20]
    assert (rejected, approved) == ("Error: Rejected by ops. Too old.", "Refunded.")
    assert '{"amount":20}' in edited


async def test_a_rule_sees_the_arguments_as_the_tool_will(run, provider, clerk, paid):
    provider.script = {
        "clerk": [[Call("refund", {"amount": 5}), Call("refund", {"amount": "500"})]]
    }
    result = await run(clerk(approval=lambda arguments: arguments["amount"] > 100))
    assert (paid, [r.arguments for r in result.requests]) == ([5], [{"amount": "500"}])


async def test_a_request_times_out(run, client, provider, clerk, paid):
    provider.script = {"clerk": [Call("refund", {"amount": 1}), echo]}
    await run(clerk(approval_timeout=0.3), thread_id="t")
    assert "Nobody answered" in (await client.result("t", wait=True)).output
    assert ([e.data.by for e in await events_of(client, "t", Answered)], paid) == (["timeout"], [])


async def test_a_tool_asks_the_user(run, client, provider, clerk):
    provider.script = {"clerk": [Call("ask_user", {"question": "Which order?"}), echo]}
    [request] = (await run(clerk(), thread_id="t")).requests
    assert (request.kind, request.question) == ("question", "Which order?")
    await client.resolve("t", request.id, "The blue one.")
    assert (await client.result("t")).output == "The blue one."


async def test_a_person_is_a_member(run, client, provider):
    provider.script = {"writer": ["Draft.", lambda request: request.last.text]}
    team = RoundRobin("pair", [Agent("writer", "gpt-6-luna"), Human("editor")], max_turns=3)
    [request] = (await run(team, thread_id="t")).requests
    assert (request.agent, request.question) == ("editor", "Draft.")
    await client.resolve("t", request.id, "Shorter.")
    assert (await client.result("t")).output == "[editor]: Shorter."


@pytest.mark.parametrize(
    ("answer", "output", "payments"),
    [
        (lambda client, id: client.resolve("t", id, "It went through."), "It went through.", 1),
        (lambda client, id: client.approve("t", id), "Refunded.", 2),
        (lambda client, id: client.reject("t", id, by="ops"), "Error: Rejected by ops.", 1),
    ],
)
async def test_a_timed_out_effect_is_unknown_until_resolved(
    run, client, provider, clerk, paid, answer, output, payments
):
    provider.script = {"clerk": [Call("refund", {"amount": 1}), echo]}
    result = await run(clerk(approval=False, timeout=0.5), thread_id="t")
    assert result.stop_reason == "outcome_unknown"
    assert [wait.kind for wait in await client.why("t")] == ["outcome_unknown"]
    await answer(client, result.requests[0].id)
    assert ((await client.result("t")).output, len(paid)) == (output, payments)


async def test_a_tool_finds_out_what_happened(run, provider, clerk, paid):
    provider.script = {"clerk": [Call("refund", {"amount": 1}), echo]}
    team = clerk(approval=False, timeout=0.2, recover=lambda amount: f"Found {amount}.")
    assert ((await run(team)).output, paid) == ("Found 1.", [1])
