"""A run that a limit cuts off is no success, and a retry with a higher limit goes on."""

import pytest

from handloom import (
    Agent,
    ConflictError,
    Graph,
    Parallel,
    PlanActReflect,
    PlanExecute,
    Reply,
    RoundRobin,
    Selector,
    Supervisor,
    Swarm,
    TextMention,
    UsageError,
    node,
)
from handloom.testing import Call
from tests.patterns.common import asked, says

MODEL, OK = "gpt-6-luna", TextMention("OK")


def editing(**options):
    """It needs two turns, and has one."""
    return RoundRobin("t", [says("a"), says("b", "Final. OK")], stop=OK, max_turns=1, **options)


def selector(**options):
    members = [says("a"), says("b", "Final. OK")]
    return Selector("t", members, model=MODEL, stop=OK, max_turns=1, **options)


def swarm(**options):
    first = says("a", Reply("a1", to="b"))
    return Swarm("t", [first, says("b", "Final. OK")], max_turns=1, **options)


def graph(**options):
    return Graph("t", [says("a"), says("b", "Final. OK")], max_turns=1, **options).edge("a", "b")


def supervisor(**options):
    return Supervisor("t", MODEL, [says("a"), says("b", "Final. OK")], max_rounds=1, **options)


def reflecting(**options):
    return PlanActReflect("t", MODEL, max_iterations=1, **options)


REASONS = dict.fromkeys([editing, selector, swarm, graph], "max_turns")
REASONS |= {supervisor: "max_rounds", reflecting: "max_iterations"}


@pytest.fixture(autouse=True)
def _script(provider):
    provider.script = {
        "t:chooser": ["a", "b", "FINISH"],
        "t:plan": ["a1", "a2"],
        "t:reflect": ["Again.", "Final. OK [DONE]"],
    }


def ending(result):
    return result.status, result.stop_reason, result.output


@pytest.mark.parametrize(("build", "reason"), REASONS.items())
async def test_each_patterns_limit_keeps_its_results_and_is_lifted_by_a_retry(
    run, client, build, reason
):
    assert ending(await run(build(), thread_id="t")) == ("incomplete", reason, "a1")
    with pytest.raises(ConflictError, match="higher limit for 't'"):
        await client.retry("t")
    with pytest.raises(UsageError, match="typo"):
        await client.retry("t", limits={"typo": 3})

    await client.retry("t", limits={"t": 3})
    result = await client.result("t")
    assert (result.status, result.output) == ("completed", "Final. OK")
    assert [message.text for message in result.messages].count("a1") == 1


@pytest.mark.parametrize(("build", "reason"), REASONS.items())
async def test_a_limit_can_be_declared_as_the_end(run, build, reason):
    assert ending(await run(build(on_limit="finish"))) == ("completed", reason, "a1")


async def test_a_graph_that_polls_is_incomplete_and_a_retry_reaches_its_end(run, client):
    check, ship = says("check", *["Not yet."] * 5, "Ready."), says("ship", "Shipped.")
    poll = Graph("poll", [check, ship]).route(
        check, lambda ctx: ship if ctx.results[-1].text == "Ready." else check, [check, ship]
    )
    assert ending(await run(poll, thread_id="t")) == ("incomplete", "loop", "Not yet.")
    await client.retry("t")
    assert ending(await client.result("t")) == ("completed", "finished", "Shipped.")


async def test_max_steps_cuts_off_every_depth_until_a_retry_raises_it(run, client):
    inner = RoundRobin("inner", [says("a")], max_turns=4)
    result = await run(RoundRobin("outer", [inner], max_turns=1), thread_id="t", max_steps=3)
    assert ending(result) == ("incomplete", "max_steps", "a2")
    assert [team.status for team in result.teams] == ["incomplete"]
    with pytest.raises(ConflictError, match="higher max_steps"):
        await client.retry("t")
    await client.retry("t", max_steps=50)
    assert ending(await client.result("t")) == ("completed", "max_turns", "a4")


@pytest.mark.parametrize(
    "around",
    [
        lambda inner, last: RoundRobin("p", [inner, last], max_turns=2),
        lambda inner, last: Graph("p", [inner, last]).edge(inner, last),
        lambda inner, last: Parallel("p", [inner, says("c")], merge=last, collect_failures=True),
    ],
    ids=["round robin", "graph", "parallel"],
)
async def test_any_other_parent_is_incomplete_too(run, client, around):
    published = []
    publish = node(name="publish")(lambda ctx: published.append(ctx.results[0].text) or "Out.")
    team = around(RoundRobin("middle", [editing()], max_turns=1), publish)
    result = await run(team, thread_id="t")
    assert (result.status, result.stop_reason, published) == ("incomplete", "max_turns", [])
    assert [team.status for team in result.teams] == ["incomplete"] * 2

    await client.retry("t", limits={"t": 2})
    result = await client.result("t")
    assert (result.status, published) == ("completed", ["Final. OK"])
    assert [team.status for team in result.teams] == ["completed"] * 2


def plan(executor):
    return {"tasks": [{"id": "1", "executor": executor, "task": "Do it.", "depends_on": []}]}


@pytest.mark.parametrize(
    ("build", "decider", "script"),
    [
        (lambda members: Supervisor("p", MODEL, members), "p:chooser", ["t", "spare", "FINISH"]),
        (lambda members: PlanExecute("p", MODEL, members), "p:planner", [plan("t"), plan("spare")]),
        (
            lambda members: Agent("p", MODEL, tools=[each.as_tool() for each in members]),
            "p",
            [Call("t", {"task": "Go."}), Call("spare", {"task": "Go."}), "spare1"],
        ),
    ],
    ids=["supervisor", "planner", "calling agent"],
)
async def test_one_who_decides_is_told_and_decides(run, provider, build, decider, script):
    provider.script = {decider: script}
    result = await run(build([editing(), says("spare")]))
    assert ending(result) == ("completed", "finished", "spare1")
    assert [team.status for team in result.teams] == ["incomplete"]
    told = asked(provider, decider)[1].text
    assert "t did not finish (max_turns)" in told
    assert "a1" in told
