"""Teams whose processes are killed part-way."""

import asyncio

import pytest

from handloom.testing import Call, Hold, Say
from tests.patterns.common import asked
from tests.support.waiting import events_of, until

CYCLE = """
    from handloom import Agent, Graph, node

    @node
    def review(ctx):
        return "good" if sum(m.agent == "draft" for m in ctx.messages) >= 3 else "again"

    @node
    def publish(ctx):
        with open("published", "a") as file:
            print(ctx.messages[-2].text, file=file)

    team = Graph("press", [Agent("draft", "gpt-6-luna"), review, publish]).edge("draft", review)
    team.route(review, lambda ctx: ctx.results[0].text, {"good": publish, "again": "draft"})
"""

SWARM = """
    from handloom import Agent, Swarm

    def note(text: str) -> str:
        "Write a note."
        with open("notes", "a") as file:
            print(text, file=file)
        return "noted"

    first = Agent("first", "claude-sonnet-5-5", tools=[note])
    team = Swarm("desk", [first, Agent("second", "gemini-3.5-flash", tools=[note])])
"""

FROZEN = """
    import asyncio, operator, os
    from typing import Annotated, TypedDict
    from handloom import Agent, Graph, Send, Supervisor, Swarm, node, tool
    from handloom.bus.log import Log

    if "FREEZE" in os.environ:
        append = Log.append

        async def append_up_to_the_threads_number(self, events, *rest):
            if events[-1].position > float(events[0].thread):
                await asyncio.Future()
            return await append(self, events, *rest)

        Log.append = append_up_to_the_threads_number

    class State(TypedDict):
        squares: Annotated[list[int], operator.add]

    split = node(name="split")(lambda ctx: None)
    square = node(name="square")(lambda ctx: {"squares": [ctx.input**2]})
    show = node(name="show")(lambda ctx: str(ctx.state["squares"]))
    sums = Graph("sums", [split, square, show], state=State).edge(square, show)
    sums.route(split, lambda ctx: [Send(square, 2), Send(square, 3)], [square])

    ping = tool(name="ping", description="Ping.", idempotent=True)(lambda: "pong")
    back = Agent("back", "gpt-6-luna", tools=[ping, sums.as_tool()])
    desk = Swarm("desk", [Agent("front", "gpt-6-luna"), back])
    team = Supervisor("boss", "gpt-6-luna", [desk])
"""


@pytest.fixture(autouse=True)
def _short_leases(monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")


def kill(*workers):
    for worker in workers:
        worker.kill()
        worker.wait()


async def test_a_cycle_survives_a_restart_of_every_process(client, provider, processes, tmp_path):
    def start_all():
        services = [["draft"], ["review", "publish", "press"]]
        return asyncio.gather(*(processes.serve(file, *names) for names in services))

    file, hold = processes.write(CYCLE), Hold()
    provider.script = {"draft": ["One.", Say("Lost.", hold=hold), "Two.", "Three."]}
    workers = await start_all()
    await client.start("press", "Write.", thread_id="t")
    await until(hold.reached.is_set)
    kill(*workers)
    await start_all()

    assert (await client.result("t")).outputs["draft"] == ["One.", "Two.", "Three."]
    assert (tmp_path / "published").read_text() == "Three.\n"


async def test_gemini_gets_its_own_signatures_back_after_a_handoff_and_a_restart(
    client, provider, processes, tmp_path
):
    file, hold = processes.write(SWARM), Hold()
    one, two, three = (Call("note", {"text": text}) for text in "123")
    provider.script = {
        "first": [one, Call("transfer_to_second")],
        "second": [[two, three], Say("Lost.", hold=hold), "Done.", "Still me."],
    }
    worker = await processes.serve(file)
    await client.start("desk", "Take notes.", thread_id="t")
    await until(hold.reached.is_set)
    kill(worker)
    await processes.serve(file)

    assert (await client.result("t")).output == "Done."
    _, before, after = asked(provider, "second")
    assert after.body == before.body
    assert "thoughtSignature" in str(after.body)
    assert sorted((tmp_path / "notes").read_text().split()) == ["1", "2", "3"]
    assert (await client.run("desk", "More.", thread_id="t")).output == "Still me."


async def test_a_worker_may_die_after_any_event(client, provider, processes, tmp_path):
    """Thread n stops at event n. One kill then leaves a run at each boundary."""
    calls = [Call("ping"), Call("sums", {"task": "Add."})]
    provider.script = {
        "boss:chooser": lambda request: "FINISH" if "[desk]" in request.text else "desk",
        "front": Call("transfer_to_back"),
        "back": lambda request: " ".join(request.results) or calls,
    }
    file = processes.write(FROZEN)
    worker = await processes.serve(file, FREEZE="1")
    calm = await client.run("boss", "Begin.", thread_id="inf")
    assert calm.output == "pong [4, 9]"

    async def has_reached(thread):
        snapshot = await client.snapshot(thread)
        return snapshot.position >= int(thread) or snapshot.status == "idle"

    threads = [str(event.position) for event in await events_of(client, "inf")]
    for thread in threads:
        await client.start("boss", "Begin.", thread_id=thread)
    for thread in threads:
        await until(lambda thread=thread: has_reached(thread))
    kill(worker)
    assert [(await client.snapshot(thread)).position for thread in threads[:20]] == [*range(1, 21)]
    await processes.serve(file, HANDLOOM_DATA=str(tmp_path / "empty"))

    for thread in threads:
        result = await client.result(thread)
        assert (result.output, result.teams) == (calm.output, calm.teams)
        assert result.messages == calm.messages
