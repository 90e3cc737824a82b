"""A retry goes on from where the run stopped, and so repeats nothing that it had done."""

import asyncio

import pytest

import handloom
from handloom import (
    Agent,
    Budget,
    Context,
    NotFoundError,
    OutcomeUnknownError,
    RoundRobin,
    ask_user,
    node,
    tool,
)
from handloom.client import following
from handloom.testing import Call
from tests.support.waiting import until


def persistent(*calls):
    """A model that makes its calls again for as long as one fails."""

    def answer(request):
        failed = any(message.is_error for message in request.messages[-len(calls) :])
        return list(calls) if failed or not request.results else " | ".join(request.results)

    return answer


def clerk(*tools, name="clerk", **options):
    return Agent(name, "claude-sonnet-5-5", tools=tools, **options)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    async def pay(amount: int = 1) -> str:
        paid.append(amount)
        return "Paid."

    return pay


@pytest.fixture
def expire(client):
    """Brings thread `t` to its deadline, and retries it."""

    async def expire():
        async with handloom.connect() as late:
            log = late.engine.open("t")
            await log.append_owed((await log.sync()).run.root.alarm)
        assert (await client.result("t")).stop_reason == "deadline"
        await client.retry("t", Budget(seconds=6000))
        return await client.result("t")

    return expire


@pytest.mark.parametrize("in_a_team", [False, True])
async def test_a_delegate_goes_on_and_is_not_given_its_task_again(
    run, client, provider, pay, paid, in_a_team
):
    delegate = RoundRobin("desk", [clerk(pay)], max_turns=1) if in_a_team else clerk(pay)
    provider.script = {
        "boss": persistent(Call(delegate.name, {"task": "Pay."})),
        "clerk": persistent(Call("pay")),
    }
    boss = clerk(delegate.as_tool(), name="boss")
    result = await run(boss, thread_id="t", budget=Budget(model_calls=2))
    assert (result.stop_reason, paid) == ("budget_model_calls", [1])

    await client.retry("t", Budget(model_calls=20))
    assert ((await client.result("t")).output, paid, len(provider.requests)) == ("Paid.", [1], 4)


async def test_only_the_calls_that_were_not_made_are_made(run, client, provider, pay, paid):
    provider.script = persistent(*(Call("pay", {"amount": n}) for n in range(3)))
    await run(clerk(pay), thread_id="t", budget=Budget(tool_calls=2))
    await client.retry("t", Budget(tool_calls=20))
    assert ((await client.result("t")).status, sorted(paid)) == ("completed", [0, 1, 2])


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_call_that_the_failure_cut_off_counts_as_cut_off(
    serve, client, provider, expire, paid, idempotent
):
    @tool(idempotent=idempotent)
    async def pay(ctx: Context) -> str:
        paid.append(ctx.idempotency_key)
        await asyncio.sleep(60 if len(paid) == 1 else 0)
        return "Paid."

    provider.script = persistent(Call("pay"))
    await serve(clerk(pay))
    await client.start("clerk", "Pay.", thread_id="t", budget=Budget(seconds=600))
    await until(lambda: paid)
    result = await expire()
    expected = ("finished", 2) if idempotent else ("outcome_unknown", 1)
    assert (result.stop_reason, len(paid), len(set(paid))) == (*expected, 1)


async def test_open_requests_are_asked_again(run, provider, expire, pay, paid):
    def lost() -> str:
        paid.append(0)
        raise OutcomeUnknownError

    calls = Call("pay"), Call("lost"), Call("ask_user", {"question": "Which?"})
    provider.script = {"clerk": [list(calls)]}
    team = clerk(tool(approval=True)(pay), lost, ask_user())
    before = await run(team, thread_id="t", budget=Budget(seconds=600))
    after = await expire()
    assert sorted(r.kind for r in after.requests) == ["approval", "outcome_unknown", "question"]
    assert not {r.id for r in before.requests} & {r.id for r in after.requests}
    assert paid == [0]


async def test_a_nested_teams_budget_can_be_raised(run, client, provider):
    provider.script = lambda request: f"Reply {len(provider.requests)}."
    inner = RoundRobin("inner", [clerk()], max_turns=3, budget=Budget(model_calls=1))
    result = await run(RoundRobin("outer", [inner], max_turns=1), thread_id="t")
    assert "larger budget for team 'inner'" in result.detail

    with pytest.raises(NotFoundError, match="inner, outer"):
        await client.retry("t", Budget(model_calls=3), team="iner")
    await client.retry("t", Budget(model_calls=3), team="inner")
    assert (await client.result("t")).output == "Reply 3."


async def test_a_retried_run_is_the_threads_latest(client, serve):
    go, tries = asyncio.Event(), []

    @node
    async def shaky(ctx):
        await go.wait()
        tries.append(ctx.task)
        return 1 / (len(tries) - 1)

    await serve(shaky)
    await client.start("shaky", "First.", thread_id="t", request_id="first")
    await client.start("shaky", "Second.", thread_id="t", request_id="second")
    await client.cancel("t", "second")
    go.set()
    assert (await client.result("t", "first")).status == "failed"
    await client.retry("t")
    assert (await client.result("t")).output == 1


async def test_a_failed_runs_result_does_not_wait_for_the_run_behind_it(client, serve, monkeypatch):
    monkeypatch.setattr(following, "_POLL", 600)
    may_fail, may_end = asyncio.Event(), asyncio.Event()

    @node
    async def job(ctx):
        await (may_fail if ctx.task == "Fail." else may_end).wait()
        raise ValueError("No.")

    await serve(job)
    first = await client.start(job, "Fail.", thread_id="t")
    await client.start(job, "Go on.", thread_id="t")
    tail = client.bus.log.tail

    async def once_the_next_has_started(thread, known=0):
        return await tail(thread, max(known, 6))

    monkeypatch.setattr(client.bus.log, "tail", once_the_next_has_started)
    result = asyncio.create_task(client.result("t", first.run_id))
    await until(lambda: client.bus.followers)
    may_fail.set()
    assert (await asyncio.wait_for(result, 30)).status == "failed"
    may_end.set()
