"""What the user sees of real runs."""

import asyncio
from contextlib import aclosing

import pytest

from handloom import Agent, Context, Human, RoundRobin, Supervisor, UsageError, node, tool
from handloom.testing import Call, Fail, Hold, Say
from handloom_contracts.messages import File
from tests.gateway.teams import cashier, echo

MODEL = "gpt-6-luna"


def said(items):
    return [(item.role, item.text) for item in items if item.kind == "message"]


def statuses(items):
    return [item.status for item in items if item.kind == "status"]


async def watch(client, started, **options):
    stream = client.stream(started.thread_id, started.run_id, view="user", **options)
    return [item async for item in stream]


async def seen(client, serve, team):
    await serve(team)
    return await watch(client, await client.start(team, "Hello."))


async def test_a_lone_agent_streams_and_its_output_is_not_repeated(client, serve, provider):
    hold = Hold(after=2)
    provider.script = {"helper": [Say("One two three four.", hold=hold)]}
    await serve(Agent("helper", MODEL))
    started, items = await client.start("helper", "Hello."), []
    async for item in client.stream(started.thread_id, view="user"):
        items.append(item)
        if item.kind == "text":
            hold.release()
    assert said(items) == [("user", "Hello."), ("assistant", "One two three four.")]
    assert {item.id for item in items if item.kind == "text"} == {items[-2].id}
    assert statuses(items) == ["queued", "running", "completed"]


async def test_without_a_speaker_the_user_gets_progress_files_and_the_output(client, serve):
    @node
    def first(ctx: Context):
        ctx.stream("Internal.")
        ctx.progress("Half way.")
        return ["Internal.", File("a.csv", "1,2")]

    @node
    def second(ctx: Context) -> str:
        return "Done."

    items = await seen(client, serve, RoundRobin("pair", [first, second], max_turns=2))
    assert [item.kind for item in items if item.kind != "status"] == [
        "message",
        "progress",
        "file",
        "message",
    ]
    assert said(items)[1:] == [("assistant", "Done.")]


async def test_named_speakers_are_heard_and_those_of_a_nested_team_are_not(client, serve, provider):
    provider.script = {"inner": ["Internal."], "other": ["Inner output."], "front": ["Hi."]}
    inner, other, front = (Agent(name, MODEL) for name in ("inner", "other", "front"))
    nested = RoundRobin("nested", [inner, other], max_turns=2, speakers=[inner])
    team = RoundRobin("outer", [nested, front], max_turns=2, speakers=[nested, front])
    items = await seen(client, serve, team)
    assert said(items)[1:] == [("assistant", "Inner output."), ("assistant", "Hi.")]


def test_a_synthesiser_speaks():
    team = Supervisor("desk", MODEL, workers=[echo], synthesise=True).spec()
    assert team.pattern.speakers(team.names) == ("desk:synthesiser",)


async def test_text_before_a_call_stays(client, serve, provider):
    @tool
    def look() -> str:
        """Looks."""
        return "Internal."

    provider.script = {"helper": [Say("Let me look.", calls=[Call("look")]), Fail(400)]}
    items = await seen(client, serve, Agent("helper", MODEL, tools=[look]))
    assert said(items)[1:] == [("assistant", "Let me look.")]
    assert items[-1].status == "failed"


async def test_a_run_that_waits_says_for_whom(client, serve, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 5})]}
    await serve(cashier([]))
    started = await client.start("cashier", "Refund.")
    items = await watch(client, started)
    assert (items[-1].status, items[-1].requests) == ("waiting_for_staff", ())
    assert "refund" not in str(items)

    behind = await client.start("cashier", "Well?", thread_id=started.thread_id)
    assert statuses(await watch(client, behind)) == ["queued", "waiting_for_staff"]
    whole = await client.user_view(started.thread_id)
    assert (whole.run_id, whole.status) == (started.run_id, "waiting_for_staff")


async def test_a_confirmation_opens_and_closes(client, serve, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 5}), "Refunded 5."]}
    await serve(cashier([], approver="user"))
    started = await client.start("cashier", "Refund.")
    waiting = (await watch(client, started))[-1]
    [request] = waiting.requests
    assert (waiting.status, request.arguments) == ("waiting_for_user", {"amount": 5})
    # A stream that has nothing new still ends with the status.
    assert await watch(client, started, after=waiting.position) == [waiting]

    await client.approve(started.thread_id, request.id, role="user")
    items = await watch(client, started, after=waiting.position)
    assert (items[0].id, items[0].state) == (request.id, "approved")
    assert statuses(items) == ["running", "completed"]


async def test_the_users_answer_is_their_own_message(client, serve):
    team = RoundRobin("chat", [echo, Human("me", answerer="user")], max_turns=3, speakers=[echo])
    await serve(team)
    started = await client.start(team, "Hello.")
    [request] = (await watch(client, started))[-1].requests
    assert request.repeats
    await client.resolve(started.thread_id, request.id, "Bye.", role="user")
    assert said(await watch(client, started)) == [
        ("user", "Hello."),
        ("assistant", "Hello."),
        ("user", "Bye."),
        ("assistant", "Hello."),
    ]


async def test_the_user_hears_back_after_a_background_approval(client, serve, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 5}), "It is pending.", "Refunded 5."]}
    await serve(cashier([], background=True))
    started = await client.start("cashier", "Refund.")
    end = (await watch(client, started))[-1]
    asked = [e async for e in client.events(started.thread_id) if e.data.type == "asked"]
    await client.approve(started.thread_id, asked[0].data.request)
    items = []
    async with aclosing(client.follow(started.thread_id, end.position, view="user")) as news:
        while statuses(items)[-1:] != ["completed"]:
            items.append(await asyncio.wait_for(anext(news), 30))
    assert said(items) == [("assistant", "Refunded 5.")]


async def test_a_misspelt_view_is_refused(client):
    with pytest.raises(UsageError, match="no view 'users'"):
        client.stream("any", view="users")


@pytest.mark.parametrize("options", [{}, {"view": "user"}])
@pytest.mark.parametrize("method", ["stream", "follow"])
async def test_a_reader_who_joins_mid_reply_gets_the_text_so_far(client, serve, method, options):
    done = asyncio.Event()

    @node
    async def writer(ctx: Context) -> str:
        ctx.stream("So far")
        await done.wait()
        return "So far, so good."

    await serve(writer)
    started = await client.start(writer, "Hello.")
    # Nothing more is written between the first reader's text and the second's.
    for _ in range(2):
        async with aclosing(getattr(client, method)(started.thread_id, **options)) as news:
            texts = (item.text async for item in news if hasattr(item, "offset"))
            assert await asyncio.wait_for(anext(texts), 30) == "So far"
    done.set()
