"""`make endurance`: the figures on many turns, many waiting runs, a cancel and an erasure."""

import asyncio
import statistics
import time

import psutil
import pytest

import handloom
from handloom.testing import Call, Say
from tests.history.common import files_with
from tests.support.cluster import Cluster
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(1800)

CACHE_MB = 16

TEAMS = """
    import time
    from handloom import Agent, Context, Graph, RoundRobin, Send, node, tool

    def speaker(name):
        @node(name=name)
        async def speak(ctx):
            return f"{name} {len(ctx.messages)}"
        return speak

    ring = RoundRobin("ring", [speaker(name) for name in "abc"], max_turns=100)

    @tool(approval=True)
    def pay() -> None: ...

    approving = Graph("approving", [Agent("clerk", "deepseek-flash", tools=[pay])])

    @tool(idempotent=True)
    async def dig() -> None:
        with open("digs", "a") as file:
            print(time.time(), file=file)

    digger = Agent("digger", "deepseek-flash", tools=[dig], max_turns=1000)
    crew = Graph("crew", [speaker("foreman"), digger])
    crew.route("foreman", lambda ctx: [Send(digger, n) for n in range(20)], [digger])
    site = Graph("site", [Agent("manager", "deepseek-flash", tools=[crew.as_tool()])])
"""


@pytest.fixture
def replica(processes, tenant, provider):
    file = processes.write(TEAMS)
    return lambda: processes.serve(file, HANDLOOM_CACHE_MB=str(CACHE_MB))


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 2**20


async def run_many(client, team, count, status):
    async def some():
        for _ in range(count // 50):
            assert (await client.run(team, "Go.")).status == status

    await asyncio.gather(*(some() for _ in range(50)))


async def consumers(client):
    return (await client.bus.js.api("INFO"))["consumers"]


async def test_a_hundred_thousand_turns(replica, client, capsys):
    worker, memory, counts = await replica(), [], []
    for _ in range(10):
        await run_many(client, "ring", 100, "completed")
        memory.append(round(megabytes(worker)))
        counts.append(await consumers(client))
    with capsys.disabled():
        print(f"\nAfter each 10,000 turns: worker MB {memory}, consumers {counts}")
    assert len(set(counts)) == 1
    assert memory[-1] - memory[1] < CACHE_MB / 2


async def test_ten_thousand_runs_wait_for_approval(replica, client, provider, capsys):
    async def another_run():
        seconds = []
        for _ in range(30):
            began = time.perf_counter()
            await client.run("ring", "Go.", limits={"ring": 10})
            seconds.append(time.perf_counter() - began)
        return round(statistics.median(seconds) * 1000)

    provider.script = {"clerk": Call("pay")}
    worker = await replica()
    before = await another_run()
    # The first hundred fill the pools of connections and the SDK's own caches.
    await run_many(client, "approving", 100, "waiting")
    memory, count = [round(megabytes(worker))], await consumers(client)
    for _ in range(5):
        await run_many(client, "approving", 2000, "waiting")
        memory.append(round(megabytes(worker)))
    after = await another_run()
    with capsys.disabled():
        print(f"\nAfter each 2,000 waiting runs: worker MB {memory}, with a cache of {CACHE_MB}")
        print(f"Median of another run of 10 turns: {before} ms before, {after} ms after")
    assert memory[-1] - memory[0] < CACHE_MB * 1.5
    assert await consumers(client) == count
    assert not any(agent.backlog for agent in await client.agents())


async def test_no_call_starts_a_second_after_a_cancel(replica, client, provider, processes, capsys):
    arrivals, lateness, digs = [], [], processes.folder / "digs"

    async def dig(_):
        arrivals.append(time.time())
        return Say(calls=[Call("dig")], delay=0.1)

    provider.script = {"manager": Call("crew", {"task": "Dig."}), "digger": dig}
    await replica(), await replica()
    for _ in range(10):
        arrivals.clear()
        started = await client.start("site", "Go.")
        await until(lambda: len(arrivals) > 60)
        asked = time.time()
        await client.cancel(started.thread_id)
        stored = time.time()
        assert (await client.result(started.thread_id)).status == "cancelled"
        await asyncio.sleep(2)
        last = max(*arrivals, *map(float, digs.read_text().split()))
        lateness.append((last - stored, last - asked))
    after_stored, after_asked = map(max, zip(*lateness, strict=True))
    with capsys.disabled():
        print(
            f"\nOver 10 cancels, the latest call arrived {after_stored:.2f} s after `cancel` "
            f"returned, and {after_asked:.2f} s after it was called"
        )
    assert after_stored < 1


async def test_an_erased_thread_leaves_a_clusters_replication_logs(tmp_path, capsys):
    marker, echo = "planted-marker ", handloom.node(name="echo")(lambda ctx: ctx.task)
    async with (
        Cluster(tmp_path) as cluster,
        handloom.connect(cluster.url) as client,
        handloom.serve(echo, url=cluster.url),
    ):
        for task in marker, marker * 10_000:
            await client.run(echo, task, thread_id="t")
        assert files_with(tmp_path, marker)
        await client.erase("t")
        erased = time.monotonic()
        while files_with(tmp_path, marker):
            assert time.monotonic() - erased < 600
            await asyncio.sleep(5)
    with capsys.disabled():
        print(
            f"\nThe last server let go of an erased thread after {time.monotonic() - erased:.0f} s"
        )
