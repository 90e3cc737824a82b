"""One app's backlog and retention leave the others alone."""

import asyncio

import handloom
from handloom import Agent, Graph, Human, Wait, node, tool
from handloom.testing import Call
from handloom.worker.retention import Retention
from handloom_contracts.facts import Erased
from tests.support.waiting import events_of, until

check, pay = node(name="check")(lambda ctx: "ok"), node(name="pay")(lambda ctx: "paid")
echo = node(name="echo")(lambda ctx: ctx.task)


async def test_a_stopped_apps_runs_wait_in_its_own_queue_and_are_counted(client, run):
    team = Graph("billing", [check, pay]).edge(check, pay)
    async with handloom.serve(team):
        await client.run("billing", "Go.")
    runs = await asyncio.gather(*(client.start("billing", "Go.") for _ in range(30)))
    assert (await run(echo, "Hello.")).output == "Hello."
    assert (await client.bus.log.consumer("_control~echo")).delivered.consumer_seq == 1
    assert len(await events_of(client, runs[0].thread_id)) == 1
    backlogs = {each.name: each.backlog for each in await client.agents()}
    assert backlogs == {"check": 30, "pay": 0, "echo": 0}
    assert "app 'billing'" in (await client.why(runs[0].thread_id))[0].text
    async with handloom.serve(team):
        assert {(await client.result(each.thread_id)).output for each in runs} == {"paid"}


async def test_a_timer_fires_in_its_apps_queue(client, run):
    waiting = await run(Human("boss", timeout=0.2))
    async for event in client.follow(waiting.thread_id):
        if event.data.type == "run_ended":
            break
    js, timers = client.bus.js, client.bus.timers.stream
    delivered = [
        (await js.manager.consumer_info(timers, name)).delivered.consumer_seq
        for name in ("_control~boss", "_control")
    ]
    assert delivered == [1, 0]


async def test_retention_erases_only_the_threads_that_its_app_began(client, run):
    await run(echo, thread_id="own")
    await run(pay, thread_id="other")
    await run(pay, thread_id="visited")
    await run(echo, thread_id="visited")
    await Retention(client.engine, "echo", 1e-11).sweep()
    erased = [t for t in ("own", "other", "visited") if await events_of(client, t, Erased)]
    assert erased == ["own"]


async def test_a_pending_background_call_is_named_and_keeps_its_thread(client, run, provider):
    @tool(approval=True, background=True)
    def refund() -> str:
        """Pay back."""
        return "Paid."

    provider.script = {"clerk": [Call("refund"), "It is pending."]}
    await run(Agent("clerk", "gpt-6-luna", tools=[refund]), thread_id="t")
    await Retention(client.engine, "clerk", 1e-11).sweep()
    [wait] = await client.why("t")
    assert (wait.kind, wait.text.startswith("In the background, clerk")) == ("approval", True)


async def test_why_names_a_signal_and_its_deadline(client, serve):
    await serve(Wait("delivered", timeout=3600))
    await client.start("delivered", "Go.", thread_id="t")

    async def signals():
        return [wait.text for wait in await client.why("t") if wait.kind == "signal"]

    assert "waits for signal 'delivered' until" in (await until(signals))[0]
