import asyncio
import operator
from dataclasses import dataclass, field
from typing import Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from handloom import Graph, RoundRobin, Send, node
from handloom.core.patterns.rules import MAX_FAN_OUT
from tests.patterns.common import gathers, says


class AsModel(BaseModel):
    found: Annotated[list[int], operator.add] = []
    best: int = Field(default=0, ge=0, alias="Best")


@dataclass
class AsDataclass:
    found: Annotated[list[int], operator.add] = field(default_factory=list)


class AsTypedDict(TypedDict):
    found: NotRequired[Annotated[list[int], operator.add]]


def mapping(work, inputs, **options):
    work = node(name="work")(work) if callable(work) else work
    graph = Graph("map", [says("split"), work, gathers("join")], **options).edge(work, "join")
    return graph.route("split", lambda ctx: [Send(work, each) for each in inputs], [work])


@pytest.mark.parametrize("state", [AsModel, AsDataclass, AsTypedDict])
async def test_writes_merge_in_the_order_sent_whatever_the_order_of_arrival(run, state):
    finished = [asyncio.Event() for _ in range(5)]
    finished[4].set()

    async def work(ctx):
        await finished[ctx.input + 1].wait()
        finished[ctx.input].set()
        return {"found": [ctx.input]}

    graph = mapping(work, range(4), state=state)
    assert (await run(graph, thread_id="t")).state == {"found": [0, 1, 2, 3]}
    assert (await run(graph, thread_id="t")).state == {"found": [0, 1, 2, 3] * 2}


async def test_a_task_sees_its_own_input_alone_even_a_large_one(run):
    def work(ctx):
        return f"{len(ctx.messages)}:{len(ctx.results)}:{ctx.input['id']}:{len(ctx.input['text'])}"

    inputs = [{"id": n, "text": "x" * 50_000 * n} for n in range(3)]
    assert (await run(mapping(work, inputs))).output == "1:0:0:0 1:0:1:50000 1:0:2:100000"


async def test_a_team_can_be_sent_to(run):
    double = node(name="double")(lambda ctx: ctx.messages[-1].content * 2)
    result = await run(mapping(RoundRobin("twice", [double], max_turns=2), "ab"))
    assert result.output == "aaaa bbbb"


async def test_no_more_tasks_run_at_once_than_the_limit(run):
    running, most, three = set(), [], asyncio.Barrier(3)

    async def work(ctx):
        running.add(ctx.input)
        await three.wait()
        most.append(len(running))
        running.remove(ctx.input)

    await run(mapping(work, range(12), concurrency=3))
    assert (len(most), max(most)) == (12, 3)


@pytest.mark.parametrize(
    ("write", "reason", "words"),
    [
        ({"best": 1}, "conflicting_writes", "wrote 'best' in parallel. Give the field a reducer"),
        ({"bets": 1}, "unknown_state_field", "'work' wrote 'bets'"),
        ({"best": -1}, "invalid_state", "Field 'best'"),
        ({"found": 1}, "invalid_state", "Field 'found' of the state of 'map' is invalid: its red"),
        ({"found": ["one"]}, "invalid_state", "Field 'found'"),
    ],
)
async def test_a_bad_write_is_a_clear_error(run, write, reason, words):
    result = await run(mapping(lambda ctx: write, range(2), state=AsModel))
    assert (result.status, result.stop_reason) == ("failed", reason)
    assert words in result.detail


async def test_the_next_node_reads_a_write_as_its_declared_type(run):
    read = node(name="read")(lambda ctx: repr(ctx.state))
    graph = Graph("g", [says("write", {"best": "7"}), read], state=AsModel).edge("write", read)
    assert (await run(graph)).output == "AsModel(found=[], best=7)"


@pytest.mark.parametrize(
    ("collect", "status", "output", "started"),
    [(True, "completed", "6 3 work!", [1, 0, 2]), (False, "failed", 6, [1, 0])],
)
async def test_failures_are_collected_or_fail_fast(run, collect, status, output, started):
    seen = []

    def work(ctx):
        seen.append(ctx.input)
        return 6 // ctx.input

    result = await run(mapping(work, [1, 0, 2], collect_failures=collect, concurrency=1))
    assert (result.status, result.output, seen) == (status, output, started)


async def test_a_fan_out_of_two_thousand(run):
    async def work(ctx):
        return {"found": [ctx.input]}

    result = await run(mapping(work, range(2000), state=AsModel))
    assert (result.stop_reason, result.state) == ("finished", {"found": list(range(2000))})


async def test_a_fan_out_past_the_limit_is_refused_by_name(run):
    result = await run(mapping(lambda ctx: "ran", range(MAX_FAN_OUT + 1)))
    assert (result.stop_reason, list(result.outputs)) == ("fan_out_limit", ["split"])
    assert "asked for 5001 tasks at once, and the limit is 5000" in result.detail


async def test_the_tasks_of_a_fan_out_share_one_loaded_copy_of_a_large_state(run):
    loaded = []

    def work(ctx):
        loaded.append(ctx.updates["found"][0].values["found"])
        return ctx.state.found.pop()

    work, write = node(name="work")(work), says("write", {"found": list(range(20_000))})
    graph = Graph("map", [write, work], state=AsModel, concurrency=1)
    result = await run(graph.route(write, lambda ctx: [Send(work, 1), Send(work, 2)], [work]))
    assert result.outputs["work"] == [19_999, 19_999]
    assert loaded[0] is loaded[1]
