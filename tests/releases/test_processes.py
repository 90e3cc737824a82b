"""Rollouts, rollbacks and crashes of real worker processes."""

import asyncio
import json
from collections import Counter

import pytest

import handloom
from handloom.testing import Call
from handloom_contracts.facts import Adopted, RunRequested, ToolStarted
from tests.support.waiting import events_of, until

pytestmark = pytest.mark.slow

SUPPORT = """
    from handloom import Graph, Remote, node

    intake = node(name="intake")(lambda ctx: "Noted.")
    close = node(name="close")(lambda ctx: "Bye.")
    team = Graph("support", [intake, Remote("billing"), close])
    team = team.edge(intake, "billing").edge("billing", close)
"""
BILLING = """
    import time
    from handloom import Agent, Context, tool

    def pay(ctx):
        time.sleep(0.2)
        with open("ledger", "a") as ledger:
            ledger.write(f"{ctx.thread_id} VERSION\\n")
        return "Paid."

    @tool(approval=True)
    def refund(ctx: Context) -> str:
        "Pay a large sum."
        return pay(ctx)

    @tool
    def credit(ctx: Context) -> str:
        "Pay a small sum."
        return pay(ctx)

    team = Agent("billing", "gpt-6-luna", tools=[refund, credit])
"""
DESK = """
    from handloom import Human, RoundRobin, node

    clerk = node(name="clerk")(lambda ctx: "VERSION")
    team = RoundRobin("desk", [Human("boss"), clerk], max_turns=2)
"""


def release_of(processes, source, app, version):
    file = processes.write(source.replace("VERSION", version), f"{app}_{version}.py")
    return processes.serve(file, HANDLOOM_APP=app, HANDLOOM_RELEASE=version)


async def stop(process):
    process.terminate()
    await until(lambda: process.poll() is not None)


@pytest.mark.timeout(240)
async def test_a_hundred_runs_go_through_a_second_release_and_a_rollback(
    client, processes, provider, monkeypatch
):
    def answer(request):
        is_large = any("large" in message.text for message in request.messages)
        return "Done." if request.results else Call("refund" if is_large else "credit")

    async def start(numbers):
        for number in numbers:
            await client.start(
                "support", "large" if number % 2 else "small", thread_id=f"t{number}"
            )

    async def approve(numbers):
        for thread in (f"t{number}" for number in numbers if number % 2):
            await client.approve(thread, (await client.result(thread)).requests[0].id)

    provider.script = answer
    monkeypatch.setenv("HANDLOOM_DRAIN", "30")
    support, first = await asyncio.gather(
        processes.serve(processes.write(SUPPORT, "support.py")),
        release_of(processes, BILLING, "billing", "v1"),
    )
    await start(range(40))
    second = await release_of(processes, BILLING, "billing", "v2")
    await start(range(40, 60))
    await approve(range(12))
    await stop(first)
    await approve(range(12, 26))
    await client.result("t13")
    await release_of(processes, BILLING, "billing", "v1")
    await start(range(60, 80))
    await approve(range(40, 50))
    await stop(second)
    await start(range(80, 100))
    await approve([*range(26, 40), *range(50, 100)])

    results = [await client.result(f"t{number}") for number in range(100)]
    assert {(result.status, result.output) for result in results} == {("completed", "Bye.")}
    paid = [line.split() for line in (processes.folder / "ledger").read_text().splitlines()]
    assert Counter(thread for thread, _ in paid) == {f"t{number}": 1 for number in range(100)}
    adoptions = set()
    for thread, code in paid:
        request, *later = await events_of(client, thread, RunRequested, Adopted, ToolStarted)
        release = request.data.releases["billing"]
        assert release == ("v2" if 40 <= int(thread[1:]) < 80 else "v1")
        for event in later:
            if isinstance(event.data, Adopted):
                adoptions.add((event.data.app, release, release := event.data.release))
            else:
                assert event.release == release == code
    assert adoptions == {("billing", "v1", "v2"), ("billing", "v2", "v1")}
    assert support.poll() is None


@pytest.mark.timeout(180)
async def test_a_crash_never_rolls_back_and_a_crashed_releases_runs_are_adopted(
    client, processes, monkeypatch
):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    await release_of(processes, DESK, "desk", "v1")
    second = await release_of(processes, DESK, "desk", "v2")
    [request] = (await client.run("desk", "Go.", thread_id="t")).requests
    second.kill()
    await client.resolve("t", request.id, "Go on.")

    async def advice():
        return [wait.text for wait in await client.why("t") if wait.kind == "no_replica"]

    assert "`handloom promote desk v1`" in (await until(advice))[0]
    await asyncio.sleep(1)
    assert (await client.team("desk")).release == "v2"
    promoted = await asyncio.to_thread(processes.run, "promote", "desk", "v1")
    assert promoted.returncode == 0, promoted.stderr
    assert (await client.result("t")).output == "v1"


@pytest.mark.timeout(180)
async def test_the_local_server_goes_on_with_the_code_that_was_started_last(processes):
    async with handloom.connect() as client:
        first = await release_of(processes, DESK, "desk", "v1")
        second = await release_of(processes, DESK, "desk", "v2")
        [request] = (await client.run("desk", "Go.", thread_id="t")).requests
        listed = json.loads((await asyncio.to_thread(processes.run, "releases", "--json")).stdout)
        shown = [(each["name"], each["current"], each["open_runs"]) for each in listed]
        assert shown == [("v2", True, 1), ("v1", False, 0)]
        for process in first, second:
            process.kill()
            process.wait()
        await release_of(processes, DESK, "desk", "v1")
        await client.resolve("t", request.id, "Go on.")
        assert (await client.result("t")).output == "v1"
