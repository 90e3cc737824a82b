"""Stop conditions, limits and the guard against loops."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest

from handloom import (
    Agent,
    External,
    Graph,
    MaxMessages,
    Reply,
    RoundRobin,
    StopMessage,
    Supervisor,
    Swarm,
    TextMention,
    node,
)
from handloom.testing import Call, Say
from tests.patterns.common import says, spoken

OK = TextMention("OK")
LONG = "x " * 30_000


def four_said(ctx):
    return len(ctx.messages) > 4


@pytest.mark.parametrize(
    ("stop", "first", "reason", "rounds"),
    [
        (OK, "Fine, OK.", "text_mention", 1),
        (OK, LONG + "OK", "text_mention", 1),
        (OK, "BOOKED, OKAY, ok", "max_turns", 6),
        (TextMention("OK", members=["b"]), "OK", "max_turns", 6),
        (MaxMessages(3), "Hello.", "max_messages", 2),
        (StopMessage(), Reply("Bye.", stop=True), "stop_message", 1),
        (four_said, "Hello.", "stop_condition", 4),
        (OK | MaxMessages(3), "Hello.", "max_messages", 2),
        (OK & MaxMessages(4), "OK", "text_mention & max_messages", 3),
        (four_said & OK | MaxMessages(9), "OK", "stop_condition & text_mention", 4),
        ((lambda ctx: len(ctx.messages) == 2) & MaxMessages(5), "Hi.", "max_messages", 4),
    ],
    ids=range(11),
)
async def test_a_stop_condition(run, stop, first, reason, rounds):
    team = RoundRobin("pair", [says("a", first, "x", "y"), says("b")], stop=stop, max_turns=6)
    result = await run(team, "Say OK when you are done.")
    assert (result.status, result.rounds) == (
        "incomplete" if reason == "max_turns" else "completed",
        rounds,
    )
    assert result.stop_reason.endswith(reason)


async def test_a_bare_phrase_is_not_the_answer_and_the_next_run_starts_afresh(run):
    team = RoundRobin("pair", [says("writer"), says("critic", "**OK**")], stop=OK | MaxMessages(4))
    results = [await run(team, thread_id="t") for _ in range(2)]
    assert [(result.output, result.rounds) for result in results] == [
        ("writer1", 2),
        ("writer2", 2),
    ]


@pytest.mark.parametrize(("stop", "rounds"), [(None, 1), (External() & MaxMessages(4), 3)])
async def test_an_external_stop_lets_the_turn_finish(client, serve, stop, rounds):
    began, go_on = asyncio.Event(), asyncio.Event()

    @node
    async def slow(ctx):
        began.set()
        await go_on.wait()
        return str(len(ctx.messages))

    await serve(RoundRobin("outer", [RoundRobin("inner", [slow], max_turns=1)], stop=stop))
    await client.start("outer", "Begin.", thread_id="t")
    await began.wait()
    await client.stop("t")
    go_on.set()
    result = await client.result("t")
    assert (result.status, result.rounds, result.output) == ("completed", rounds, str(rounds))
    assert result.stop_reason.startswith("stopped")


async def test_an_inner_teams_ending_and_counters_belong_to_one_visit(run):
    inner = RoundRobin("inner", [says("a"), says("b", "OK")], stop=OK | MaxMessages(4))
    result = await run(RoundRobin("outer", [inner], stop=OK, max_turns=3))
    assert (result.stop_reason, result.outputs) == ("max_turns", {"inner": ["a1", "a2", "a3"]})
    assert [(team.stop_reason, team.rounds) for team in result.teams] == [("text_mention", 2)] * 3


async def test_a_caller_overrides_each_limit_for_one_run(run, provider):
    provider.script = {"agent": Call("unknown")}
    inner = RoundRobin("inner", [says("a")])
    team = Graph("outer", [inner, Agent("agent", "gpt-6-luna")]).edge(inner, "agent")

    result = await run(team, limits={"inner": 2, "agent": 3})
    assert (result.stop_reason, result.output, len(provider.requests)) == (
        "max_tool_turns",
        "a2",
        3,
    )
    result = await run(team, limits={"outer": 1})
    assert (result.stop_reason, result.teams[0].rounds) == ("max_turns", 20)
    result = await run(team, max_steps=5)
    assert (result.status, result.stop_reason, result.output) == ("incomplete", "max_steps", "a26")


@pytest.mark.parametrize(("progress", "reason", "turns"), [(0, "loop", 9), (1, "max_turns", 14)])
async def test_a_ring_of_handoffs_is_stopped_unless_it_makes_progress(
    run, provider, progress, reason, turns
):
    def pass_on(request):
        target = {"a": "b", "b": "c", "c": "a"}[request.agent]
        return Say(f"Step {progress * len(provider.requests)}.", [Call(f"transfer_to_{target}")])

    provider.script = pass_on
    swarm = Swarm("ring", [Agent(name, "gpt-6-luna") for name in "abc"], max_turns=14)
    result = await run(swarm, thread_id="t")
    assert (result.status, result.stop_reason, len(spoken(result))) == ("incomplete", reason, turns)

    provider.script = lambda request: f"{request.agent} answers."
    assert (await run(swarm, thread_id="t")).output == f"{'abc'[turns % 3]} answers."


async def test_a_supervisor_that_repeats_itself_is_stopped(run, provider):
    provider.script = {"boss:chooser": {"next": "worker", "brief": "Again."}}
    result = await run(Supervisor("boss", "gpt-6-luna", [says("worker", "Same.")]))
    assert (result.stop_reason, result.rounds, result.output) == ("loop", 3, "Same.")


async def test_the_same_write_to_a_reducer_is_progress(run):
    class Tally(TypedDict):
        total: Annotated[int, operator.add]

    team = RoundRobin(
        "count", [says("add", {"total": 1})], state=Tally, stop=lambda ctx: ctx.state["total"] == 7
    )
    assert (await run(team)).state == {"total": 7}
