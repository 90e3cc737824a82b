import io
import json

import pytest

from handloom import (
    Agent,
    ConflictError,
    Graph,
    Parallel,
    PlanExecute,
    RoundRobin,
    Selector,
    Sleep,
    Supervisor,
    Swarm,
    UsageError,
    Wait,
    node,
    wait_for,
)
from handloom.core.inputs.signals import MAX_KEPT
from handloom.testing import Call, replay_async
from handloom_contracts import facts
from tests.support.waiting import events_of


def saying(name):
    return node(name=name)(lambda ctx: name)


def speakers(result):
    return [message.agent for message in result.messages[1:]]


def order(**options):
    pay, thank, wait = saying("pay"), saying("thank"), Wait("delivered", **options)
    return Graph("order", [pay, wait, thank]).edge(pay, wait).edge(wait, thank)


async def test_a_run_says_what_it_waits_for_and_goes_on_with_the_signals_data(run, client):
    team = order(timeout=3600)
    waiting = await run(team)
    assert (waiting.status, waiting.stop_reason) == ("waiting", "signal")
    [wait] = waiting.waits
    assert (wait.signal, wait.agent) == ("delivered", "delivered")
    assert 3500 < (wait.until - client.bus.clock.now()).total_seconds() <= 3600
    assert (await client.snapshot(waiting.thread_id)).waits == [wait]

    sent = await client.signal(waiting.thread_id, "delivered", {"at": "door"})
    done = await client.result(waiting.thread_id, sent.run_id)
    assert (done.status, done.waits) == ("completed", ())
    assert done.outputs == {"pay": ["pay"], "delivered": [{"at": "door"}], "thank": ["thank"]}
    lines = [line async for line in client.export_lines(done.thread_id)]
    assert (await replay_async(io.BytesIO(b"".join(lines)), team)).steps


async def test_a_signal_just_after_start_is_kept_and_a_repeat_counts_once(serve, client):
    first, second = Wait("first", signal="go"), Wait("second", signal="go")
    await serve(Graph("twice", [first, second]).edge(first, second))
    started = await client.start("twice", "Begin.")
    for _ in range(2):
        assert await client.signal(started.thread_id, "go", "one", id="a") == started
    assert [w.agent for w in (await client.result(started.thread_id)).waits] == ["second"]
    with pytest.raises(ConflictError, match="another signal with the id"):
        await client.signal(started.thread_id, "stop", id="a")
    await client.signal(started.thread_id, "go", "two", id="b")
    done = await client.result(started.thread_id)
    assert done.outputs == {"first": ["one"], "second": ["two"]}

    # The sender may retry long after, when the thread has another run or none.
    assert await client.signal(started.thread_id, "go", "two", id="b") == started
    with pytest.raises(ConflictError, match="No run is under way"):
        await client.signal(started.thread_id, "go")


async def test_a_signal_never_satisfies_a_later_run(run, client):
    team = order()
    thread = (await run(team)).thread_id
    later = await client.start(team, "Again.", thread_id=thread)
    await client.signal(thread, "delivered", "first")
    await client.signal(thread, "other", run_id=later.run_id)
    assert (await client.result(thread, later.run_id)).stop_reason == "signal"

    newest = await client.start(team, "Instead.", thread_id=thread, if_busy="interrupt")
    assert await client.signal(thread, "delivered", "x" * 100_000) == newest
    assert (await client.result(thread)).outputs["delivered"] == ["x" * 100_000]


async def test_past_the_limit_only_an_awaited_signal_is_taken(run, client):
    thread = (await run(order())).thread_id
    for _ in range(MAX_KEPT):
        await client.signal(thread, "other")
    with pytest.raises(ConflictError, match="which is the limit"):
        await client.signal(thread, "other")
    with pytest.raises(UsageError, match="not a valid name"):
        await client.signal(thread, "a.>")
    await client.signal(thread, "delivered")
    assert (await client.result(thread)).status == "completed"


async def test_a_timeout_with_no_branch_is_incomplete_and_a_retry_waits_again(run, client):
    thread = (await run(order(timeout=0.05))).thread_id
    late = await client.result(thread, wait=True)
    assert (late.status, late.stop_reason, speakers(late)) == (
        "incomplete",
        "wait_timeout",
        ["pay"],
    )
    await client.retry(thread)
    await client.result(thread, wait=True)
    assert len(await events_of(client, thread, facts.WaitStarted)) == 2


def in_turn(wait):
    return RoundRobin(
        "team", [saying("pay"), wait, saying("thank")], max_turns=3, on_limit="finish"
    )


def in_a_graph(wait):
    nodes = [saying("pay"), wait, saying("thank")]
    return Graph("team", nodes).edge("pay", wait).edge(wait, "thank")


def nested(wait):
    inner = Graph("inner", [wait, saying("thank")]).edge(wait, "thank")
    return Graph("team", [saying("pay"), inner]).edge("pay", inner)


def side_by_side(wait):
    return Parallel("team", [saying("pay"), wait])


def in_a_swarm(wait):
    return Swarm("team", [wait])


@pytest.mark.parametrize(
    ("make", "signalled", "timed_out"),
    [
        (in_turn, "pay delivered thank", "pay chase"),
        (in_a_graph, "pay delivered thank", "pay chase"),
        (nested, "pay delivered thank", "pay chase"),
        (side_by_side, "pay delivered team:merge", "pay chase team:merge"),
        (in_a_swarm, "delivered", "chase"),
    ],
)
def test_a_wait_in_each_pattern(make, signalled, timed_out, harness):
    team = make(Wait("delivered", timeout=3600, on_timeout=saying("chase")))
    harness = harness(team)
    prompt, late = harness.run("One.").thread_id, harness.run("Two.").thread_id
    harness.client.signal(prompt, "delivered")
    harness.advance(3601)
    for thread, expected in (prompt, signalled), (late, timed_out):
        result = harness.client.result(thread)
        assert (result.status, " ".join(speakers(result))) == ("completed", expected)


PICKS = [{"next": "delivered"}, {"next": "thank"}]
PLAN = [
    {"id": "a", "executor": "delivered", "task": "Wait."},
    {"id": "b", "executor": "thank", "task": "Thank.", "depends_on": ["a"]},
]
CHOSEN = {
    "supervisor": (
        lambda members: Supervisor("team", "gpt-6-luna", workers=members),
        {"team:chooser": [*PICKS, {"next": "FINISH"}, PICKS[0]]},
    ),
    "selector": (
        lambda members: Selector("team", members, model="gpt-6-luna", max_turns=2),
        {"team:chooser": lambda request: PICKS[0]},
    ),
    "plan": (
        lambda members: PlanExecute("team", "gpt-6-luna", members),
        {"team:planner": {"tasks": PLAN}},
    ),
}


@pytest.mark.parametrize("pattern", CHOSEN)
def test_a_wait_that_a_model_chooses(pattern, harness):
    make, script = CHOSEN[pattern]
    wait = Wait("delivered", timeout=3600, on_timeout=saying("chase"))
    desk = harness(make([wait, saying("thank")]), script)
    prompt = desk.run("One.").thread_id
    desk.client.signal(prompt, "delivered")
    assert speakers(desk.client.result(prompt)) == ["delivered", "thank"]
    late = desk.run("Two.").thread_id
    desk.advance(3601)
    result = desk.client.result(late)
    assert (result.status, speakers(result), result.output) == ("completed", ["chase"], "chase")


async def test_an_agent_calls_a_wait_as_a_tool(run, client, provider):
    clerk = Agent("clerk", "gpt-6-luna", tools=[Wait("paid").as_tool()])
    provider.script = {"clerk": [Call("paid", {"task": "Wait."}), lambda r: r.results[0]]}
    thread = (await run(clerk)).thread_id
    await client.signal(thread, "paid", "42 euros")
    assert (await client.result(thread)).output == "42 euros"


async def test_a_sleep_pauses_only_its_branch(run, client):
    nap, after, other = Sleep("nap", 0.3), saying("after"), saying("other")
    team = Graph("team", [nap, after, other], entry=[nap, other]).edge(nap, after)
    thread = (await run(team)).thread_id
    done = await client.result(thread, wait=True)
    assert (done.status, speakers(done)) == ("completed", ["other", "after"])
    [began], [woke] = [
        await events_of(client, thread, kind) for kind in (facts.WaitStarted, facts.ToolFinished)
    ]
    assert (woke.time - began.time).total_seconds() >= 0.3


async def test_a_model_gets_the_signal_as_a_result_and_a_timeout_as_an_error(run, client, provider):
    tools = [wait_for("paid"), wait_for("parcel.shipped", timeout=0.05, name="shipped")]
    both = [Call("wait_for_paid", {}), Call("shipped", {})]
    provider.script = {"clerk": [both, lambda request: json.dumps(request.results)]}
    thread = (await run(Agent("clerk", "gpt-6-luna", tools=tools))).thread_id
    await client.signal(thread, "paid", "42 euros")
    paid, shipped = json.loads((await client.result(thread, wait=True)).output)
    assert paid == "42 euros"
    assert "Timed out" in shipped


async def test_a_fork_and_its_source_each_need_their_own_signal(run, client):
    source = (await run(order())).thread_id
    fork = (await client.fork(source)).thread_id
    await client.signal(fork, "delivered")
    assert (await client.result(fork)).status == "completed"
    assert (await client.result(source)).status == "waiting"
    await client.cancel(source)
    assert (await client.result(source)).status == "cancelled"


async def test_a_signal_over_plain_nats(run, client):
    waiting = await run(order())

    async def send(**fields):
        subject = client.bus.subjects.under("signal")
        reply = await client.bus.nats.request(subject, json.dumps(fields).encode(), timeout=30)
        return json.loads(reply.data)

    assert (await send(name="delivered"))["error"] == "UsageError"
    assert (await send(thread_id="nobody", name="delivered"))["error"] == "NotFoundError"
    sent = await send(thread_id=waiting.thread_id, name="delivered", data=[1])
    assert sent["run_id"] == waiting.run_id
    assert (await client.result(waiting.thread_id)).outputs["delivered"] == [[1]]
