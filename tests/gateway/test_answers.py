"""An answer that is not valid is refused, and leaves its request open."""

import asyncio
from datetime import UTC, datetime

import pytest

import handloom
from handloom import ConflictError, UsageError
from handloom.testing import Call
from tests.gateway.teams import cashier


@pytest.fixture
def paid(provider):
    provider.script = lambda request: "Done." if request.results else Call("refund", {"amount": 5})
    return []


async def test_edited_arguments_must_fit_the_tool(client, http, run, paid):
    [request] = (await run(cashier(paid), thread_id="t")).requests
    path = f"/threads/t/requests/{request.id}/approve"
    for edit in ({"amount": "lots"}, {"amount": None}, {}, {"amuont": 4}):
        with pytest.raises(UsageError, match=r"do not fit refund.*still open"):
            await client.approve("t", request.id, edit)
    for body in ('{"arguments": null}', "null", '{"arguments": {}}', '{"arguments": [4]}'):
        response = await http.post(path, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code == 400, body
    assert await client.requests("t") == [request]

    assert (await http.post(path, json={"arguments": {"amount": 4}})).status_code == 200
    assert ((await client.result("t")).output, paid) == ("Done.", [4])


@pytest.mark.parametrize(
    ("approver", "body", "refusal"),
    [("staff", {}, "is for staff"), ("user", {"arguments": {"amount": 9}}, "cannot edit")],
)
async def test_what_a_user_may_not_answer(client, http, run, paid, approver, body, refusal):
    [request] = (await run(cashier(paid, approver=approver), thread_id="t")).requests
    path = f"/threads/t/requests/{request.id}/approve"
    response = await http.post(path, json=body | {"role": "user"})
    assert (response.status_code, refusal in response.text) == (409, True)
    with pytest.raises(UsageError, match="A role is"):
        await client.approve("t", request.id, role="User")
    assert await client.requests("t") == [request]


async def test_an_expired_request_is_refused_with_no_worker_up(client, paid):
    team = cashier(paid, approval_timeout=1.5)
    async with handloom.serve(team):
        [request] = (await client.run(team, "Refund.", thread_id="t")).requests
    await asyncio.sleep((request.expires - datetime.now(UTC)).total_seconds() + 0.1)
    with pytest.raises(ConflictError, match="expired"):
        await client.approve("t", request.id)
    async with handloom.serve(team):
        assert ((await client.result("t", wait=True)).output, paid) == ("Done.", [])
