"""User code may change what it is given. Nothing else changes with it."""

import operator
from typing import Annotated

import pytest
from pydantic import BaseModel

from handloom import Agent, Graph, Hooks, RoundRobin, node
from tests.patterns.common import says

REACHES = {
    "results": lambda ctx: ctx.results[0].data,
    "messages": lambda ctx: ctx.messages[1].data,
    "a slice": lambda ctx: ctx.messages[1:][0].data,
    "an iteration": lambda ctx: list(ctx.messages)[1].data,
    "input": lambda ctx: ctx.input,
    "config": lambda ctx: ctx.config["numbers"],
}


@pytest.mark.parametrize("reach", REACHES.values(), ids=REACHES)
async def test_a_node_changes_only_its_own_copy(run, reach):
    spoil = node(name="spoil")(lambda ctx: reach(ctx).sort())
    read = node(name="read")(lambda ctx: [ctx.messages[1].data, ctx.input, ctx.config["numbers"]])
    team = RoundRobin(
        "t", [says("fetch", [3, 1, 2]), spoil, read], max_turns=3, answer_from="fetch"
    )
    result = await run(team, [3, 1, 2], config={"numbers": [3, 1, 2]})
    assert (result.output, result.outputs["read"]) == ([3, 1, 2], [[[3, 1, 2]] * 3])


async def test_so_does_a_hook(run, provider):
    provider.script = {"clerk": "Done."}
    hooks = Hooks(before_model=lambda ctx, prompt: prompt.messages[0].data.sort())
    read = node(name="read")(lambda ctx: ctx.messages[0].data)
    team = RoundRobin("t", [Agent("clerk", "gpt-6-luna", hooks=hooks), read], max_turns=2)
    assert (await run(team, [3, 1, 2])).output == [3, 1, 2]


async def test_a_list_that_a_node_returned_and_then_changed_stays_as_it_was_returned(run):
    kept = [3, 1, 2]
    spoil = node(name="spoil")(lambda ctx: kept.sort())
    team = RoundRobin("t", [says("fetch", kept), spoil], max_turns=2, answer_from="fetch")
    assert (await run(team)).output == [3, 1, 2]


class Cart(BaseModel):
    items: Annotated[list[str], operator.add] = []
    last: str = ""


@node
def add(ctx):
    ctx.state.items.append("not a write")
    return {"items": [ctx.task], "last": ctx.task}


async def test_state_outlasts_other_teams_runs(run):
    shop, other = Graph("shop", [add], state=Cart), Graph("other", [add], state=Cart)
    for team, task in ((shop, "apple"), (other, "nail"), (says("faq"), "When?"), (shop, "plum")):
        result = await run(team, task, thread_id="t")
    assert result.state == {"items": ["apple", "plum"], "last": "plum"}
    assert (await run(other, "screw", thread_id="t")).state["items"] == ["nail", "screw"]


@pytest.mark.parametrize("retried", [False, True])
async def test_a_failed_runs_finished_writes_count_once(run, client, retried):
    failures = ["boom"]

    @node
    def flaky(ctx):
        if failures:
            raise RuntimeError(failures.pop())

    # With one task at a time, `add` has finished when `flaky` fails.
    shop = Graph("shop", [add, flaky], entry=[add, flaky], state=Cart, concurrency=1)
    assert (await run(shop, "pear", thread_id="t")).status == "failed"
    if retried:
        await client.retry("t")
        assert (await client.result("t")).state == {"items": ["pear"], "last": "pear"}
    assert (await run(shop, "plum", thread_id="t")).state["items"] == ["pear", "plum"]
