"""Real workers are killed, frozen and drained. Effects are counted outside the log."""

import asyncio
import signal
from contextlib import aclosing

import pytest

from handloom import Budget, Delta
from handloom.testing import Call, Hold, Say
from handloom_contracts.facts import RunEnded, ToolFinished
from tests.support.waiting import events_of, until

TEAM = """
    import asyncio, os, time
    from pathlib import Path
    from handloom import Agent, Context, node, tool

    def effect(name, ctx):
        with open("effects", "a") as file:
            print(name, ctx.idempotency_key, os.getpid(), file=file)

    def held(name, ctx):
        effect(name, ctx)
        while not Path("go").exists():
            time.sleep(0.02)
        return f"{name} by {os.getpid()}"

    def note(ctx: Context) -> None:
        effect("note", ctx)

    @tool(idempotent=True)
    def keyed(ctx: Context) -> str:
        return held("keyed", ctx)

    def once(ctx: Context) -> str:
        return held("once", ctx)

    async def blocks_the_loop(ctx: Context) -> str:
        return held("blocks_the_loop", ctx)

    team = Agent("clerk", os.environ.get("MODEL", "claude-sonnet-5-5"),
                 tools=[note, keyed, once, blocks_the_loop])
"""


class Desk:
    def __init__(self, processes, client):
        self.processes, self.client = processes, client
        self.file = processes.write(TEAM)

    async def replica(self, lease="1", **environment):
        return await self.processes.serve(self.file, HANDLOOM_LEASE=lease, **environment)

    def effects(self, name):
        path = self.processes.folder / "effects"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(key, int(pid)) for tool, key, pid in map(str.split, lines) if tool == name]

    async def holder(self, name):
        """Starts a run, and gives the process that is inside the tool."""
        await self.client.start("clerk", "Go.", thread_id="t")
        [(_, pid)] = await until(lambda: self.effects(name))
        return next(process for process in self.processes.started if process.pid == pid)

    def release(self):
        (self.processes.folder / "go").touch()


@pytest.fixture
def desk(processes, client, provider):
    return Desk(processes, client)


def script(name):
    return {"clerk": [Call("note"), Call(name), lambda request: request.results[0]]}


async def test_a_replica_finishes_a_killed_workers_step_with_the_same_key(desk, client, provider):
    provider.script = script("keyed")
    await desk.replica(), await desk.replica()
    (await desk.holder("keyed")).kill()
    desk.release()

    assert (await client.result("t")).status == "completed"
    (key, killed), (again, successor) = desk.effects("keyed")
    assert (key == again, killed == successor) == (True, False)
    assert (len(desk.effects("note")), len(provider.requests)) == (1, 3)


async def test_a_killed_effect_that_is_not_idempotent_waits(desk, client, provider):
    provider.script = script("once")
    await desk.replica(), await desk.replica()
    (await desk.holder("once")).kill()
    desk.release()

    result = await client.result("t")
    assert (result.status, result.stop_reason) == ("waiting", "outcome_unknown")
    await client.resolve("t", result.requests[0].id, "It was paid.")
    assert (await client.result("t")).output == "It was paid."
    assert len(desk.effects("once")) == 1


@pytest.mark.parametrize("name", ["once", "blocks_the_loop"])
async def test_a_call_that_outlasts_five_leases_starts_once(desk, client, provider, name):
    provider.script = script(name)
    await desk.replica(), await desk.replica()
    await desk.holder(name)
    await asyncio.sleep(5)
    desk.release()
    assert (await client.result("t")).status == "completed"
    assert len(desk.effects(name)) == 1


async def test_a_thawed_worker_starts_nothing_and_overwrites_nothing(desk, client, provider):
    provider.script = script("keyed")
    await desk.replica(), await desk.replica()
    frozen = await desk.holder("keyed")
    frozen.send_signal(signal.SIGSTOP)
    desk.release()
    result = await client.result("t")
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    await until(lambda: frozen.poll() is not None)

    assert str(frozen.pid) not in result.output
    assert await client.result("t") == result
    assert (len(provider.requests), len(await events_of(client, "t", ToolFinished))) == (3, 2)


async def test_a_thawed_workers_late_result_settles_an_unknown_outcome(desk, client, provider):
    provider.script = script("once")
    await desk.replica(), await desk.replica()
    frozen = await desk.holder("once")
    frozen.send_signal(signal.SIGSTOP)
    assert (await client.result("t")).stop_reason == "outcome_unknown"
    desk.release()
    frozen.send_signal(signal.SIGCONT)

    assert (await client.result("t", wait=True)).output == f"once by {frozen.pid}"
    assert (len(desk.effects("once")), len(provider.requests)) == (1, 3)


async def test_a_draining_worker_finishes_its_call_and_passes_the_step_on(desk, client, provider):
    provider.script = script("once")
    # With leases this long, only a clean hand-over lets the run finish.
    await desk.replica("600", HANDLOOM_DRAIN="60")
    leaving = await desk.holder("once")
    leaving.terminate()
    await desk.replica("600")
    desk.release()

    assert (await client.result("t")).output == f"once by {leaving.pid}"
    assert await asyncio.to_thread(leaving.wait, 60) == 0


async def test_gemini_gets_its_signatures_back_after_a_kill_mid_stream(desk, client, provider):
    hold = Hold(after=20)
    provider.script = {"clerk": [[Call("note"), Call("note")], Say("w " * 40, hold=hold), "Done."]}
    first = await desk.replica(MODEL="gemini-3.5-flash")
    await client.start("clerk", "Go.", thread_id="t", budget=Budget(model_calls=3))
    await until(hold.reached.is_set)
    first.kill()
    await desk.replica(MODEL="gemini-3.5-flash")

    result = await client.result("t")
    assert (result.output, result.usage.model_calls) == ("Done.", 3)
    assert provider.requests[2].body["contents"] == provider.requests[1].body["contents"]
    assert (len(desk.effects("note")), len(await events_of(client, "t", RunEnded))) == (2, 1)


async def test_work_that_kills_its_worker_fails_alone_and_can_be_retried(processes, client):
    file = processes.write("""
        import asyncio, os
        from handloom import node

        @node
        async def team(ctx):
            await asyncio.sleep(0.3)
            if ctx.task == "poison" and not os.path.exists("cured"):
                os._exit(1)
            await asyncio.sleep(0.3)
            return "Done."
    """)
    worker = await processes.serve(file, HANDLOOM_LEASE="0.6")
    for task in ("before", "poison", "after"):
        await client.start("team", task, thread_id=task)
    results = asyncio.gather(*(client.result(task) for task in ("before", "poison", "after")))
    while not (await asyncio.wait([results], timeout=0.05))[0]:
        if worker.poll() is not None:
            worker = processes.start("serve", file, HANDLOOM_LEASE="0.6")

    assert [result.stop_reason for result in await results] == ["finished", "poison", "finished"]
    (processes.folder / "cured").touch()
    await client.retry("poison")
    assert (await client.result("poison")).output == "Done."


async def test_a_thread_goes_on_after_cancels_mid_stream_and_mid_tool(desk, client, provider):
    slowly = Say("word " * 2000, chunk_delay=0.05)
    provider.script = {"clerk": [slowly, Call("once"), "Fine."]}
    worker = await desk.replica("6")
    await client.start("clerk", "Count.", thread_id="t")
    async with aclosing(client.stream("t")) as news:
        await anext(item async for item in news if isinstance(item, Delta))
    await client.cancel("t")
    partial = (await client.result("t")).messages[-1]
    assert (partial.text[:4], partial.failed) == ("word", True)

    await desk.holder("once")
    await client.cancel("t")
    assert (await client.result("t")).status == "cancelled"
    worker.terminate()
    await asyncio.to_thread(worker.wait, 60)

    await desk.replica()
    assert (await client.run("clerk", "Again.", thread_id="t")).output == "Fine."
    assert "cut short" in provider.requests[-1].text
    assert "unknown" in provider.requests[-1].text
