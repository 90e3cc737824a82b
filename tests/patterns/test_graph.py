import asyncio

import pytest

from handloom import END, Graph, Parallel, node
from tests.patterns.common import fails, gathers, says, spoken


def meeting(names):
    """Nodes that reply only once all of them are running."""
    barrier = asyncio.Barrier(len(names))

    async def meet(ctx):
        await barrier.wait()
        return f"{ctx.agent} saw {len(ctx.messages)}"

    return [node(name=name)(meet) for name in names]


async def test_a_join_runs_once_with_the_results_of_branches_of_any_length(run):
    nodes = [says("start"), says("short"), says("long"), gathers("longer"), gathers("join")]
    graph = Graph("g", nodes).edge("start", ["short", "long"]).edge("long", "longer")
    result = await run(graph.edge(["short", "longer"], "join"))
    assert result.outputs["longer"] == ["long1"]
    assert result.outputs["join"] == ["short1 long1"]


@pytest.mark.parametrize(
    ("routes", "joined"), [(["a"], "a1"), (["b"], "c1"), (["a", "b"], "a1 c1")]
)
async def test_a_skipped_branch_does_not_block_a_join(run, routes, joined):
    graph = Graph("g", [says("start"), says("a"), says("b"), says("c"), gathers("join")])
    graph.route("start", lambda ctx: ctx.config["routes"], ["a", "b"])
    graph.edge("b", "c").edge(["a", "c"], "join")
    assert (await run(graph, config={"routes": routes})).outputs["join"] == [joined]


async def test_a_join_in_a_cycle_gets_each_rounds_results_alone(run):
    graph = Graph("g", [says("start"), says("a"), says("b"), says("c"), gathers("join")])
    graph.edge("start", ["a", "b"]).edge("b", "c").edge(["a", "c"], "join")
    graph.route("join", lambda ctx: "2" in ctx.results[0].text, {True: END, False: "start"})
    result = await run(graph)
    assert (result.outputs["join"], result.stop_reason) == (["a1 c1", "a2 c2"], "finished")


async def test_a_join_waits_for_a_branch_that_loops(run):
    graph = Graph("g", [says("retry"), says("quick"), gathers("join")], entry=["retry", "quick"])
    graph.route(
        "retry", lambda ctx: ctx.results[0].text == "retry3", {True: "join", False: "retry"}
    )
    assert (await run(graph.edge("quick", "join"))).outputs["join"] == ["quick1 retry3"]


async def test_nodes_that_may_lead_to_each_other_both_run(run):
    graph = Graph("g", meeting(["a", "b"]), entry=["a", "b"])
    graph.route("a", lambda ctx: END, ["b", END]).route("b", lambda ctx: END, ["a", END])
    assert (await run(graph)).outputs == {"a": ["a saw 1"], "b": ["b saw 1"]}


async def test_a_graph_that_cannot_advance_reports_a_deadlock(run):
    graph = Graph("g", [says("start"), says("a"), says("b")])
    result = await run(graph.edge("start", ["a", "b"]).edge("a", "b").edge("b", "a"))
    assert (result.status, result.stop_reason, result.output) == ("failed", "deadlock", "start1")
    assert "a, b" in result.detail


async def test_an_unmapped_route_fails_by_name(run):
    graph = Graph("g", [says("a"), says("b"), says("c")]).edge("b", "c")
    await run(graph.route("a", lambda ctx: ctx.config.get("to"), {"yes": "b"}))
    for to in ("maybe", "c", None, {"a": 1}):
        result = await run(graph, config={"to": to})
        assert (result.status, result.stop_reason) == ("failed", "unmapped_route")
        assert f"returned {to!r}, which is none of its targets: 'yes'" in result.detail


async def test_parallel_members_see_no_other_answer_and_merge_in_declared_order(run):
    result = await run(Parallel("review", meeting(["c", "a", "b"]), merge=gathers("merge")))
    assert result.output == "c saw 1 a saw 1 b saw 1"


async def test_members_that_wait_their_turn_see_no_other_answer_either(run):
    members = [node(name=name)(lambda ctx: len(ctx.messages)) for name in "ab"]
    assert (await run(Parallel("review", members, concurrency=1))).output == "a: 1\n\nb: 1"


async def test_the_default_merge_names_collected_failures(run):
    result = await run(Parallel("review", [says("a"), fails("b")], collect_failures=True))
    assert result.output == "a: a1\n\nb failed (error): b: ValueError: broken"


async def test_a_failure_late_in_a_branch_is_collected_too(run):
    nodes = [says("a"), says("b"), fails("c"), gathers("join")]
    graph = Graph("g", nodes, entry=["a", "b"], collect_failures=True)
    assert (await run(graph.edge("b", "c").edge(["a", "c"], "join"))).output == "a1 c!"


async def test_a_failure_fails_the_team_by_default_and_keeps_what_was_said(run):
    result = await run(Parallel("review", [says("a"), fails("b"), says("c")], concurrency=1))
    assert (result.status, result.stop_reason, spoken(result)) == ("failed", "error", ["a1"])
