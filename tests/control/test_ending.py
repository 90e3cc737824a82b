"""Cancel, stop, and a second message during a run."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest

import handloom
from handloom import Agent, ConflictError, Delta, NotFoundError, RoundRobin, Supervisor, UsageError
from handloom.testing import Call, Hold, Say
from handloom_contracts.facts import Replied, RunEnded, RunRequested
from tests.support.waiting import events_of, until


class Gate:
    """A tool that runs until it is opened."""

    def __init__(self):
        self.entered, self.opened, self.cancelled = (
            asyncio.Event(),
            asyncio.Event(),
            asyncio.Event(),
        )

    async def wait(self) -> str:
        self.entered.set()
        try:
            await self.opened.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        return "Opened."


@pytest.fixture
async def gate(serve, client, provider):
    """Thread `t` is in the middle of a tool call. After that the agent echoes the last message."""
    gate = Gate()
    provider.script = lambda r: Call("wait") if len(provider.requests) == 1 else r.last.text
    await serve(Agent("alice", "claude-sonnet-5-5", tools=[gate.wait]))
    await client.start("alice", "First.", thread_id="t", request_id="first")
    await gate.entered.wait()
    return gate


async def test_cancel_mid_stream_keeps_the_text_and_the_thread(client, serve, provider):
    hold = Hold(after=3)
    provider.script = {"alice": [Say("one two three four five", hold=hold, delay=0.2), "Fine."]}
    await serve(Agent("alice", "claude-sonnet-5-5"))
    await client.start("alice", "Count.", thread_id="t")
    await until(hold.reached.is_set)
    await asyncio.sleep(0.5)
    await client.cancel("t")
    shown = [item.text async for item in client.stream("t") if isinstance(item, Delta)]

    result = await client.result("t")
    partial = result.messages[-1]
    assert (result.status, result.output, partial.failed) == ("cancelled", None, True)
    assert partial.text.startswith("one")
    assert shown[0].startswith("one")
    await until(hold.disconnected.is_set)
    assert (await client.run("alice", "Again.", thread_id="t")).output == "Fine."
    assert "cut short" in provider.requests[1].messages[1].text


async def test_cancel_mid_tool_interrupts_it_and_says_so(client, provider, gate):
    await client.cancel("t")
    assert (await client.result("t")).status == "cancelled"
    await gate.cancelled.wait()
    assert (await client.run("alice", "Next.", thread_id="t")).status == "completed"
    assert "Whether it took effect is unknown" in provider.requests[1].text


async def test_stop_lets_the_turn_finish(client, serve, provider):
    gate = Gate()
    provider.script = {"a": [Call("wait"), "Finished."]}
    members = [Agent("a", "gpt-6-luna", tools=[gate.wait]), Agent("b", "gpt-6-luna")]
    await serve(RoundRobin("outer", [RoundRobin("inner", members)]))
    await client.start("outer", "Go.", thread_id="t")
    await gate.entered.wait()
    await client.stop("t")
    gate.opened.set()
    result = await client.result("t")
    assert (result.status, result.stop_reason, result.output) == (
        "completed",
        "stopped",
        "Finished.",
    )
    with pytest.raises(ConflictError, match="not under way"):
        await client.cancel("t")


async def test_a_second_message_is_queued_and_a_repeat_counts_once(client, gate):
    async with handloom.connect() as other:
        await asyncio.gather(
            client.start("alice", "Second.", thread_id="t", request_id="second"),
            other.start("alice", "Second.", thread_id="t", request_id="second"),
        )
        third = await other.start("alice", "Third.", thread_id="t")
    assert [wait.kind for wait in await client.why("t")] == ["tool_call", "queued", "queued"]
    gate.opened.set()
    results = [await client.result("t", run_id) for run_id in ("first", "second", third.run_id)]
    assert [result.output for result in results] == ["Opened.", "Second.", "Third."]
    assert len(await events_of(client, "t", RunRequested)) == 3


async def test_a_repeated_request_needs_no_thread_id(run, provider):
    provider.script = {"alice": ["Once."]}
    alice = Agent("alice", "gpt-6-luna")
    assert await run(alice, request_id="r") == await run(alice, request_id="r")


async def test_a_second_message_is_rejected(client, gate):
    with pytest.raises(ConflictError, match="under way"):
        await client.start("alice", "Second.", thread_id="t", if_busy="reject")
    gate.opened.set()


async def test_a_second_message_interrupts(client, gate):
    await client.start("alice", "Queued.", thread_id="t")
    second = await client.run("alice", "Second.", thread_id="t", if_busy="interrupt")
    first = await client.result("t", "first")
    assert (first.status, first.stop_reason, second.status) == (
        "cancelled",
        "interrupted",
        "completed",
    )
    assert second.output.endswith("Second.")
    said = [m.text for m in (await client.snapshot("t")).messages if m.role == "user"]
    assert said == ["First.", "Queued.", "Second."]


async def test_a_second_message_steers(client, gate):
    second = await client.start("alice", "Second.", thread_id="t", if_busy="steer")
    gate.opened.set()
    result = await client.result("t", second.run_id)
    assert (result.run_id, result.output) == ("first", "Second.")
    assert [m.text for m in result.messages] == ["First.", "Second.", "Second."]
    assert len(await events_of(client, "t", RunEnded)) == 1


async def test_a_message_that_a_chooser_takes_reaches_the_workers(client, serve, provider):
    hold = Hold()
    provider.script = {
        "boss:chooser": [Say("unclear", hold=hold), {"next": "a"}, {"next": "FINISH"}],
        "a": lambda request: request.last.text,
    }
    await serve(Supervisor("boss", "gpt-6-luna", [Agent("a", "gpt-6-luna")]))
    await client.start("boss", "First.", thread_id="t", request_id="first")
    await until(hold.reached.is_set)
    await client.start("boss", "Second.", thread_id="t", if_busy="steer")
    hold.release()
    assert "Second." in (await client.result("t", "first")).output


async def test_a_queued_run_can_be_cancelled_alone(client, gate):
    second = await client.start("alice", "Second.", thread_id="t")
    await client.cancel("t", second.run_id)
    assert (await client.result("t", second.run_id)).status == "cancelled"
    gate.opened.set()
    assert (await client.result("t", "first")).status == "completed"


@pytest.mark.parametrize("thread_id", ["a.b", "a b\n", "*", ">", "_", "é/日本%2E", "x" * 256])
async def test_any_text_is_a_thread_id(run, thread_id):
    count = handloom.node(name="count")(lambda ctx: len(ctx.messages))
    await run(count, thread_id="other")
    assert [(await run(count, thread_id=thread_id)).output for _ in "12"] == [1, 3]


async def test_bad_requests_are_refused_and_store_nothing(client, serve):
    await serve(handloom.node(name="idle")(lambda ctx: None))
    for team, task, options, error, remedy in [
        ("idel", "Go.", {}, NotFoundError, "deployed: idle"),
        ("idle", " \n", {}, UsageError, "task is empty"),
        ("idle", "\ud800", {}, UsageError, "cannot be stored"),
        ("idle", "x" * (65 << 20), {}, UsageError, "limit of 64 MiB"),
        ("idle", "Go.", {"config": {"a": "x" * (1 << 20)}}, UsageError, "Keep config"),
        ("idle", "Go.", {"limits": {"nobody": 1}}, UsageError, "These do: idle"),
        ("idle", "Go.", {"if_busy": "wait"}, UsageError, "if_busy"),
        ("idle", "Go.", {"request_id": "x" * 257}, UsageError, "1 to 256"),
    ]:
        with pytest.raises(error, match=remedy):
            await client.start(team, task, thread_id="t", **options)
    with pytest.raises(NotFoundError, match="no thread"):
        await client.result("t")


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add]


async def test_writes_that_a_cancel_left_unmerged_reach_the_next_run(client, serve):
    note = handloom.node(name="note")(lambda ctx: {"notes": [ctx.task]})
    team = RoundRobin("pad", [note], state=Notes, max_turns=1)
    await serve(team, only=["note"])
    await client.start(team, "first", thread_id="t")
    await until(lambda: events_of(client, "t", Replied))
    await client.cancel("t")

    await serve(team)
    assert (await client.run(team, "second", thread_id="t")).state == {"notes": ["first", "second"]}


async def test_a_write_that_a_reducer_refuses_fails_only_its_own_run(run):
    note = handloom.node(name="note")(lambda ctx: {"notes": ctx.input})
    team = RoundRobin("pad", [note], state=Notes, max_turns=1)
    assert (await run(team, 7, thread_id="t")).status == "failed"
    assert (await run(team, ["good"], thread_id="t")).state == {"notes": ["good"]}
