"""What end users and approvers may do at the gateway."""

from contextlib import AsyncExitStack

import pytest

from handloom import Agent, ask_user
from handloom.gateway.identity import quotas
from handloom.projector import projecting
from handloom.testing import Call
from handloom_contracts.facts import Answered, RunRequested
from tests.gateway.hosting import (
    READ_TOKEN,
    TOKEN,
    caller,
    finish,
    hosted,
    listening,
    run_path,
    start,
    token_for,
)
from tests.gateway.teams import cashier, counting, echo
from tests.support.waiting import events_of, until

ORIGIN = "https://shop.example"


@pytest.fixture
async def sign_in(client, provider):
    provider.script = lambda request: "Done." if request.results else Call("refund", {"amount": 5})
    limits = {"user_runs": 4, "user_streams": 3, "cors_origins": (ORIGIN,)}
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(
            hosted(client, public_teams=("echo", "cashier", "clerk"), **limits)
        )

        async def sign_in(name=None, *roles, token=None):
            return await stack.enter_async_context(caller(url, token or token_for(name, *roles)))

        yield sign_in


def texts(thread):
    return [item["text"] for item in thread["items"]]


async def test_the_ids_that_users_choose_are_their_own(client, serve, sign_in):
    await serve(echo)
    await client.run(echo, "staff's", thread_id="chat", request_id="r")
    alice, bob = await sign_in("alice"), await sign_in("bob")
    hers = await finish(alice, "echo", "alice's", thread_id="chat", request_id="r")
    await finish(bob, "echo", "bob's", thread_id="chat", request_id="r")
    await finish(bob, "echo", "let me in", thread_id=hers["thread_id"])
    await finish(alice, "echo", "more", thread_id=hers["thread_id"])

    assert texts((await alice.get("/threads/chat")).json()) == ["alice's"] * 2 + ["more"] * 2
    assert texts((await bob.get("/threads/chat")).json()) == ["bob's"] * 2
    assert [event.user for event in await events_of(client, "chat", RunRequested)] == [None]
    repeated = [await start(http, "echo", request_id="once") for http in (alice, alice, bob)]
    assert repeated[0] == repeated[1] != repeated[2]


async def test_what_is_not_theirs_looks_like_what_does_not_exist(client, serve, sign_in):
    await serve(echo, counting(1))
    bob = await sign_in("bob")

    async def seen():
        paths = [f"/threads/{name}" for name in ("hers", "ownerless", "erased")]
        return [((got := await bob.get(path)).status_code, got.text) for path in paths]

    before = await seen()
    await client.run(echo, "Hi.", thread_id="hers", user="alice")
    await client.run(echo, "Hi.", thread_id="ownerless")
    await client.run(echo, "Hi.", thread_id="erased")
    await client.erase("erased")
    assert await seen() == before
    assert {status for status, _ in before} == {404}
    private, missing = [
        await bob.post("/runs", json={"team": t, "task": "Hi."}) for t in ("ring", "x")
    ]
    assert (private.status_code, private.text.replace("ring", "x")) == (404, missing.text)


async def test_a_thread_that_staff_started_for_a_user_is_theirs(client, serve, sign_in):
    await serve(echo)
    await client.run(echo, "Welcome.", thread_id="order-7", user="alice", labels={"risk": "high"})
    alice, bob = await sign_in("alice"), await sign_in("bob")
    assert (await finish(alice, "echo", thread_id="order-7"))["thread_id"] == "order-7"
    async with projecting(client.bus):
        [listed] = (await alice.get("/threads")).json()["items"]
        assert listed.keys() == {"thread_id", "team", "title", "status", "created", "updated"}
        assert (await bob.get("/threads")).json()["items"] == []
        assert (await bob.get("/threads?user=alice")).status_code == 403
        assert (await alice.get("/threads?label=risk=high")).status_code == 403
        staff = await sign_in(token=READ_TOKEN)
        [listed] = (await staff.get("/threads?user=alice&label=risk=high")).json()["items"]
        assert (listed["user"], listed["labels"]) == ("alice", {"risk": "high"})


async def test_users_set_nothing_but_the_task(client, serve, sign_in):
    await serve(echo)
    alice = await sign_in("alice")
    for name, value in {
        "config": {"admin": True},
        "labels": {"plan": "pro"},
        "limits": {"echo": 9},
        "budget": {"cost": 100},
        "max_steps": 1,
        "user": "bob",
        "secret_readers": ["other"],
    }.items():
        response = await alice.post("/runs", json={"team": "echo", "task": "Hi.", name: value})
        assert (response.status_code, name in response.text) == (403, True)
    assert (await client.bus.log.extent()).messages == 0


@pytest.mark.parametrize(
    ("approver", "refused", "answerer", "role"),
    [
        ("staff", {"alice": 404, "fay": 404, "vic": 403}, "olga", "staff"),
        ("finance", {"alice": 404, "olga": 403, "vic": 403, "static": 403}, "fay", "finance"),
        ("finance", {}, "viv", "finance"),
        ("user", {"fay": 404, "vic": 403, "viv": 403}, "alice", "user"),
    ],
)
async def test_who_may_answer(client, serve, sign_in, approver, refused, answerer, role):
    await serve(cashier(paid := [], approver=approver))
    people = {
        "alice": await sign_in("alice", "staff"),
        "fay": await sign_in("fay", "finance"),
        "olga": await sign_in("olga", "operator"),
        "vic": await sign_in("vic", "viewer"),
        "viv": await sign_in("viv", "viewer", "finance"),
        "static": await sign_in(token=TOKEN),
    }
    [request] = (await client.run("cashier", "Refund.", thread_id="t", user="alice")).requests
    path = f"/threads/t/requests/{request.id}/approve"
    async with projecting(client.bus):
        for name, status in refused.items():
            for body in ({}, {"role": approver}):
                assert (await people[name].post(path, json=body)).status_code == status, name
            assert (await people[name].get("/inbox")).json()["items"] == [], name
        assert len((await people[answerer].get("/inbox")).json()["items"]) == 1
        assert len((await people["vic"].get("/inbox?all=true")).json()["items"]) == 1
        assert (await people["fay"].get("/inbox?all=true")).status_code == 403

    assert (await people[answerer].post(path, json={"by": "the boss"})).status_code == 200
    assert ((await client.result("t")).output, paid) == ("Done.", [5])
    [answer] = await events_of(client, "t", Answered)
    assert (answer.data.by, answer.data.role) == (answerer, role)


async def test_a_user_answers_a_question_and_cancels_but_does_not_edit(serve, sign_in, provider):
    question = Call("ask_user", {"question": "Which order?"})
    provider.script = {"clerk": [question, question], "cashier": [Call("refund", {"amount": 5})]}
    await serve(Agent("clerk", "gpt-6-luna", tools=[ask_user()]), cashier([], approver="user"))
    alice = await sign_in("alice")
    for team, verb, body, status in [
        ("cashier", "approve", {"arguments": {"amount": 500}}, 403),
        ("clerk", "resolve", {"answer": "Order 7."}, 200),
    ]:
        run = await start(alice, team, thread_id=team)
        await alice.get(run_path(run))
        [request] = (await alice.get(f"/threads/{team}/requests")).json()
        path = f"/threads/{team}/requests/{request['id']}/{verb}"
        assert (await alice.post(path, json=body)).status_code == status
    await alice.get(run_path(run))
    assert (await alice.post("/threads/clerk/cancel")).status_code == 200
    assert (await alice.get(run_path(run))).json()["status"] == "cancelled"


async def test_an_approver_loses_a_thread_that_no_longer_asks(client, serve, sign_in):
    await serve(cashier([], approver="finance"), echo)
    [request] = (await client.run("cashier", "Refund.", thread_id="t", user="alice")).requests
    fay = await sign_in("fay", "finance")
    async with listening(fay, "/threads/t/stream") as frames:
        while (await anext(frames)).data["type"] != "handloom.run_paused":
            pass
        await fay.post(f"/threads/t/requests/{request.id}/approve")
        await client.result("t")
        await client.run(echo, "something private", thread_id="t")
        rest = [frame async for frame in frames]
    assert [rest[-2].data["type"], rest[-1].name] == ["handloom.run_ended", "error"]
    assert (await fay.get("/threads/t")).status_code == 404


async def test_runs_are_limited_for_each_user(serve, sign_in, monkeypatch):
    await serve(echo)
    alice, bob = await sign_in("alice"), await sign_in("bob")
    staff = await sign_in("olga", "operator")
    for _ in range(4):
        await start(alice, "echo")
        await start(staff, "echo")
    refused = await alice.post("/runs", json={"team": "echo", "task": "Hi."})
    assert (refused.status_code, "4 runs a minute" in refused.text) == (429, True)
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    await start(bob, "echo")
    await start(staff, "echo")
    monkeypatch.setattr(quotas, "_WINDOW", 0)
    await start(alice, "echo")


async def test_open_streams_are_limited_for_each_user(serve, sign_in):
    await serve(echo)
    alice, bob = await sign_in("alice"), await sign_in("bob")
    await finish(alice, "echo", thread_id="t")
    async with AsyncExitStack() as stack:
        for _ in range(3):
            await stack.enter_async_context(listening(alice, "/threads/t/stream"))
        assert (await alice.get("/threads/t/stream")).status_code == 429
        assert (await bob.get("/about")).status_code == 200

    async def is_served():
        return (await alice.get("/threads/t")).status_code == 200

    await until(is_served)


async def test_only_listed_origins_get_cors(sign_in, http):
    listing = await sign_in(token="not valid")
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    for gateway, origin, allowed in [
        (listing, ORIGIN, ORIGIN),
        (listing, f"{ORIGIN}.evil.example", None),
        (http, ORIGIN, None),
    ]:
        for method, headers in (("OPTIONS", asking), ("GET", {})):
            response = await gateway.request(method, "/about", headers=headers | {"Origin": origin})
            assert response.headers.get("Access-Control-Allow-Origin") == allowed
