"""Whom a request is for, and what an approval covers."""

from typing import Annotated

import pytest
from pydantic import AfterValidator

import handloom
from handloom import Agent, ConflictError, Human, OutcomeUnknownError, RoundRobin, ask_user, tool
from handloom.testing import Call

MODEL = "gpt-6-luna"


@pytest.fixture(autouse=True)
def _script(provider):
    provider.script = lambda r: r.results[0] if r.results else Call("refund", {"cents": 700})


def clerk(function, **options):
    declared = tool(**{"name": "refund", "approval": True} | options)(function)
    return Agent("clerk", MODEL, tools=[declared])


def refund(cents: int) -> str:
    return f"Paid {cents}."


def lost(cents: int) -> str:
    raise OutcomeUnknownError


@pytest.mark.parametrize(
    ("team", "approver"),
    [
        (clerk(refund), "staff"),
        (clerk(refund, approver="user"), "user"),
        (RoundRobin("t", [Human("editor")], max_turns=1), "staff"),
        (RoundRobin("t", [Human("visitor", answerer="user")], max_turns=1), "user"),
    ],
)
async def test_a_user_answers_only_what_is_declared_as_theirs(run, client, team, approver):
    [request] = (await run(team, thread_id="t")).requests
    assert request.approver == approver
    if approver == "staff":
        with pytest.raises(ConflictError, match="for staff"):
            await client.reject("t", request.id, role="user")
    await client.reject("t", request.id, role=approver)
    assert (await client.result("t")).status != "waiting"


async def test_ask_user_asks_the_user(run, provider):
    provider.script = {"clerk": [Call("ask_user", {"question": "Which order?"})]}
    [request] = (await run(Agent("clerk", MODEL, tools=[ask_user()]))).requests
    assert request.approver == "user"


async def test_a_user_can_neither_edit_their_call_nor_settle_its_unknown_outcome(run, client):
    [request] = (await run(clerk(lost, approver="user"), thread_id="t")).requests
    with pytest.raises(ConflictError, match="cannot edit"):
        await client.approve("t", request.id, {"cents": 70_000}, role="user")
    await client.approve("t", request.id, role="user")
    [request] = (await client.result("t")).requests
    assert (request.kind, request.approver) == ("outcome_unknown", "staff")
    with pytest.raises(ConflictError, match="for staff"):
        await client.approve("t", request.id, role="user")


def whole_dollars(cents):
    if cents % 100:
        raise ValueError("not whole dollars")
    return cents


@pytest.mark.parametrize(("then", "paid"), [(None, 700), ({"cents": 500}, 500)])
async def test_an_edit_that_only_a_validator_refuses_is_asked_again(run, client, then, paid):
    payments = []

    def pay(cents: Annotated[int, AfterValidator(whole_dollars)]) -> None:
        payments.append(cents)

    [request] = (await run(clerk(pay), thread_id="t")).requests
    await client.approve("t", request.id, {"cents": 550})
    [again] = (await client.result("t")).requests
    assert (again.kind, again.arguments, payments) == ("approval", {"cents": 700}, [])
    assert "not whole dollars" in again.problem

    await client.approve("t", again.id, then)
    assert ((await client.result("t")).status, payments) == ("completed", [paid])


async def approved_under(release, client):
    """The result of a refund that one release asked about, and that another is to make."""
    async with handloom.serve(clerk(refund)):
        [request] = (await client.run("clerk", "Refund me.", thread_id="t")).requests
    async with handloom.serve(release):
        await client.approve("t", request.id)
        return await client.result("t")


def closing(cents: int, close_account: bool = True) -> str:
    return "Paid, and closed."


@pytest.mark.parametrize("approval", [True, False])
async def test_a_tool_that_gained_a_default_is_asked_about_again(client, serve, approval):
    [request] = (
        await approved_under(release := clerk(closing, approval=approval), client)
    ).requests
    assert "parameters changed" in request.problem
    assert request.parameters["properties"]["close_account"]["default"] is True
    await serve(release)
    await client.approve("t", request.id)
    assert (await client.result("t")).output == "Paid, and closed."


async def test_a_renamed_tool_waits_and_is_made_when_its_name_is_back(client, serve):
    [request] = (await approved_under(clerk(refund, name="pay_back"), client)).requests
    assert "no tool named 'refund'" in request.problem
    await serve(clerk(refund))
    await client.approve("t", request.id)
    assert (await client.result("t")).output == "Paid 700."


async def test_a_better_description_voids_no_approval(client):
    def described(cents: int) -> str:
        """Refund an order.

        Args:
            cents: How much.
        """
        return "Paid."

    assert (await approved_under(clerk(described), client)).output == "Paid."
