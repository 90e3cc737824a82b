"""A signed background approval in a remote team, through releases, copies and erasure."""

import gzip
import io
from typing import TypedDict

import pytest

import handloom
from handloom import Agent, Context, Graph, Remote, Reply, RoundRobin, node, tool
from handloom.evals import Case, evaluate_async, says
from handloom.projector import projecting
from handloom.testing import Call, Fail, replay_async
from handloom_contracts.facts import Erased, ModelStarted
from tests.support.waiting import events_of, until
from tests.together.shop import ALICE, MODEL, TOKEN, approve


async def test_it_is_made_once_by_the_next_release_and_the_user_hears(shop, client, provider):
    async with handloom.serve(shop.front):
        async with handloom.serve(shop.billing("1"), release="1"):
            first = await client.run("front", "refund lamp", thread_id="t", **ALICE)
            assert (first.status, first.pending[0].approver) == ("completed", "finance")
            await client.run("front", "hello", thread_id="t", user="alice")
        async with handloom.serve(shop.billing("2"), release="2"):
            with pytest.raises(handloom.HandloomError, match="is for staff"):
                await client.approve("t", first.pending[0].id, role="user")
            made = await approve(client, "t")
            assert shop.paid == [("2", "lamp", TOKEN)]
            assert "Paid with [redacted]" in made.output
            view = await client.user_view("t")
            said = [item.text for item in view.items if item.kind == "message"]
            assert said[-1] == made.output
            assert "(The pending" not in "".join(said)
            assert [item.name for item in view.items if item.kind == "file"] == ["receipt.txt"]
            assert await client.memory_get("alice", "refunds", app="billing") == ["lamp"]
            assert await client.memory_get("alice", "refunds", app="front") is None
            after = await client.run("front", "hello", thread_id="t", user="alice")
            assert after.output == "Clerk: hello."
    calls = await events_of(client, "t", ModelStarted)
    for event, request in zip(calls, provider.requests, strict=True):
        prompt = await client.prompt("t", event.position)
        assert prompt.instructions == request.system
        assert TOKEN not in request.text
        assert all(message.text in request.text for message in prompt.messages)


class Order(TypedDict, total=False):
    number: int


@pytest.mark.parametrize("remote", [False, True])
async def test_it_reads_the_state_of_its_nested_team(client, serve, run, provider, remote):
    @tool(background=True)
    def refund(ctx: Context) -> str:
        """Pay the order back."""
        return f"Refunded {ctx.state['number']}."

    intake = node(name="intake")(lambda ctx: Reply("Found.", update={"number": 7}))
    clerk = Agent("clerk", MODEL, tools=[refund], instructions=lambda ctx: f"On {ctx.state}.")
    billing = RoundRobin("billing", [intake, clerk], state=Order, max_turns=2)
    if remote:
        await serve(billing)
    front = Graph("front", [Remote("billing") if remote else billing])
    provider.script = {"clerk": [Call("refund"), "Asked.", Fail(400), "Done."]}

    asked = await run(front, thread_id="t")
    started = await client.approve("t", asked.pending[0].id)
    assert (await client.result("t", started.run_id)).status == "failed"
    await client.retry("t")
    assert (await client.result("t")).output == "Done."
    assert provider.requests[-1].results == ["Refunded 7."]
    assert all("{'number': 7}" in request.system for request in provider.requests)
    export = b"".join([line async for line in client.export_lines("t")])
    await replay_async(io.BytesIO(export), front)


async def test_it_survives_a_backup(shop, client, tenant, tmp_path):
    async with shop.open():
        await client.run("front", "refund lamp", thread_id="t", **ALICE)
        await approve(client, "t")
        await client.run("front", "refund vase", thread_id="t", **ALICE)
        await client.run("front", "track", thread_id="t", **ALICE)
        await client.signal("t", "other", "early")
        await client.backup(tmp_path / "backup")
    assert TOKEN.encode() not in gzip.decompress((tmp_path / "backup").read_bytes())
    async with handloom.connect(tenant=f"{tenant}b") as restored:
        await restored.restore(tmp_path / "backup")
        async with shop.open(tenant=f"{tenant}b"):
            await restored.renew_secrets("t", {"bank": "a-renewed-token"}, readers=["billing"])
            await restored.signal("t", "delivered", "door")
            assert "door" in (await restored.result("t")).output
            made = await approve(restored, "t")
            assert made.status == "completed"
            assert shop.paid[1:] == [("1", "vase", "a-renewed-token")]
            assert await restored.memory_get("alice", "refunds", app="billing") == ["lamp", "vase"]


@pytest.mark.slow
async def test_a_fork_at_any_position_pays_nothing_unasked(shop, client):
    async with shop.open():
        await client.run("front", "refund lamp", thread_id="t", **ALICE)
        await approve(client, "t")
        await client.run("front", "track", thread_id="t", **ALICE)
        await client.signal("t", "delivered", "door")
        await client.result("t")
        for event in await events_of(client, "t"):
            fork = await client.fork("t", event.position)
            result = await client.result(fork.thread_id)
            assert len(await client.requests(fork.thread_id)) <= 1, event.type
            assert result.status in ("completed", "waiting")
            assert TOKEN not in (await client.user_view(fork.thread_id)).model_dump_json()
        assert len(shop.paid) == 1
        assert await client.memory_get("alice", "refunds", app="billing") == ["lamp"]


async def test_it_moves_with_an_export(shop, client, tenant, tmp_path):
    async with shop.open():
        await client.run("front", "refund lamp", thread_id="t", **ALICE)
        await client.export("t", tmp_path / "t.jsonl")
    async with handloom.connect(tenant=f"{tenant}b") as other, shop.open(tenant=f"{tenant}b"):
        await other.import_thread(tmp_path / "t.jsonl")
        await other.renew_secrets("t", {"bank": "a-renewed-token"}, readers=["billing"])
        assert (await approve(other, "t")).status == "completed"
        assert shop.paid == [("1", "lamp", "a-renewed-token")]


@pytest.fixture
async def past(shop, client, tmp_path):
    async with shop.open():
        await client.run("front", "refund lamp", thread_id="t", **ALICE)
        await approve(client, "t")
        await client.run("front", "track", thread_id="t", **ALICE)
        await client.signal("t", "delivered", "door")
        await client.result("t")
    await client.export("t", tmp_path / "t.jsonl")
    return tmp_path / "t.jsonl"


async def test_the_caller_replays_it(shop, past):
    await replay_async(past, shop.front)


async def test_the_caller_evaluates_it(shop, past):
    report = await evaluate_async(shop.front, [Case.from_export(past)], scorers=[says("door")])
    assert (report.failures, report.trials[0].unanswered, len(shop.paid)) == ([], [], 1)


async def test_the_remote_evaluates_it(shop, past):
    report = await evaluate_async(shop.billing(), [Case.from_export(past)], scorers=[says("door")])
    assert (report.failures, report.trials[0].unanswered, len(shop.paid)) == ([], [], 1)


async def test_erasing_the_user_leaves_no_byte(shop, tmp_path):
    def holders():
        files = (path for path in (tmp_path / "data").rglob("*") if path.is_file())
        return [f for f in files if any(m in f.read_bytes() for m in (b"MARKER", b"alice"))]

    async with handloom.connect() as client, shop.open(), projecting(client.bus):
        await client.run("front", "refund MARKER1", thread_id="t", labels={"a": "MARKER"}, **ALICE)
        await approve(client, "t")
        await client.run("front", "refund MARKER2", thread_id="t", **ALICE)
        await client.run("front", "track", thread_id="t", config={"a": "MARKER"}, **ALICE)
        await client.signal("t", "other", "MARKER" * 100_000, id="MARKER")
        await client.start("front", "MARKER", thread_id="t", **ALICE)
        [request] = await client.requests("t")
        await client.approve("t", request.id, {"note": "MARKER3"}, role="finance")
        await client.fork("t")
        await client.memory_put("alice", "MARKER", "MARKER", app="front")
        await client.run("front", "hello", user="bob")
        assert len((await client.costs("user")).rows) == 2
        assert holders()
        assert len((await client.erase_user("alice")).threads) == 2
        assert holders() == []
        assert [row.keys for row in (await client.costs("user")).rows] == [("bob",)]
        assert (await client.inbox()).items == []
    assert len(shop.paid) == 1


@pytest.mark.slow
async def test_retention_waits_for_it_and_leaves_the_memory(shop, client, monkeypatch):
    def expiry_of(thread):
        return until(lambda: events_of(client, thread, Erased))

    monkeypatch.setenv("HANDLOOM_RETENTION_DAYS", str(1 / 86400))
    async with shop.open():
        await client.run("front", "refund lamp", thread_id="t", **ALICE)
        await client.start("front", "hello", thread_id="later")
        await expiry_of("later")
        [request] = await client.requests("t")
        await client.approve("t", request.id, role="finance")
        await expiry_of("t")
    assert shop.paid == [("1", "lamp", TOKEN)]
    assert await client.memory_get("alice", "refunds", app="billing") == ["lamp"]
    assert (await client.erase_user("alice")).memories == 1


async def test_costs_count_it_once_in_forks_and_imports(shop, client, provider, past):
    async with shop.open(), projecting(client.bus):
        [_, _, _, telling, *_] = await events_of(client, "t", ModelStarted)
        await client.result((await client.fork("t", telling.position - 1)).thread_id)
        await client.import_thread(past, "imported")
        [row] = (await client.costs(["user", "team"])).rows
    assert (row.keys, row.usage.model_calls) == (("alice", "front"), len(provider.requests))
