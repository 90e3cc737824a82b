import asyncio
import io

import pytest

from handloom import Agent, Hooks, NotFoundError, Parallel, RoundRobin, Supervisor, Veto, node, tool
from handloom.client.history.exports import read_export
from handloom.testing import Call, DivergenceError, Fail, replay, replay_async
from tests.history.common import LOGS, MODEL, SAMPLES, exported, sample_teams


def first(sample, type, agent=None):
    events = read_export(LOGS / f"{sample}.jsonl").events
    return next(e for e in events if e.data.type == type and agent in (None, e.agent)).position


def divergence(sample, *teams):
    with pytest.raises(DivergenceError) as caught:
        replay(LOGS / f"{sample}.jsonl", *teams)
    return caught.value


@pytest.fixture
def teams():
    return sample_teams()


@pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("*/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_unchanged_code_does_not_diverge(sample, teams, tmp_path):
    done = replay(sample, *teams.TEAMS)
    assert done.steps or sample.stem == "waiting-worker"
    assert not (tmp_path / "data").exists()


def test_a_function_that_answers_otherwise(teams):
    teams.critic.function = lambda ctx: "APPROVE"
    found = divergence("nested", teams.brief)
    assert str(found) == (
        f"Thread 'nested' diverges at position {first('nested', 'replied', 'critic')}, in "
        'brief/editing#2/critic#3: replied.message.text is "Shorter, please." in the log, and '
        '"APPROVE" with today\'s code.'
    )


def test_a_function_that_now_raises(teams):
    teams.count.function = lambda ctx: 1 / 0
    found = divergence("graph", teams.letters)
    assert found.position == first("graph", "replied", "count")
    assert "ZeroDivisionError" in found.difference


def test_another_order_of_members(teams):
    editing = RoundRobin("editing", [teams.critic, Agent("writer", MODEL)])
    found = divergence("nested", Supervisor("brief", MODEL, [editing]))
    assert found.position == first("nested", "team_started")
    assert '"writer" in the log, and "critic"' in found.difference


def test_a_member_that_is_gone(teams):
    found = divergence("nested", Supervisor("brief", MODEL, [teams.critic]))
    assert "editing" in found.difference
    with pytest.raises(NotFoundError, match="team 'brief'"):
        replay(LOGS / "nested.jsonl", teams.desk)


def test_a_tool_that_lost_its_approval(teams):
    @tool
    def refund(order: int) -> str:
        raise AssertionError("a replay calls no tool")

    teams.clerk.tools["refund"] = refund
    found = divergence("swarm", teams.desk)
    assert found.position == first("swarm", "asked")
    assert "today's code gives tool_started" in found.difference


def test_a_new_guardrail_and_another_model(teams):
    def guard(ctx, reply):
        if reply.text == "Refunded.":
            raise Veto("Say which order.")

    teams.clerk.hooks.append(Hooks(after_model=guard))
    found = divergence("swarm", teams.desk)
    assert found.position == first("swarm", "replied", "clerk")
    assert "Say which order." in found.difference

    found = divergence("retried", RoundRobin("chat", [Agent("talker", "claude-sonnet-5-5")]))
    assert found.position == first("retried", "model_started")


async def test_a_long_value_is_shown_where_it_differs(run, client):
    def writer(ending):
        return node(name="writer")(lambda ctx: "x" * 50_000 + ending)

    await run(writer("old"), thread_id="t")
    export = b"".join(await exported(client, "t"))
    assert (await replay_async(io.BytesIO(export), writer("old"))).steps == 1
    with pytest.raises(DivergenceError, match=r'…x{80}old" in the log, and …x{80}new"'):
        await replay_async(io.BytesIO(export), writer("new"))


async def test_races_retries_and_failures_replay_with_no_effect(run, client, provider):
    made = []

    @tool(idempotent=True, retries=1, timeout=0.2)
    async def fetch(seconds: float) -> str:
        made.append(seconds)
        await asyncio.sleep(seconds if made.count(seconds) == 1 else 0)
        return "Got it."

    @node
    def broken(ctx):
        raise ValueError("No.")

    agents = [Agent(name, MODEL, tools=[fetch], fallbacks=["gpt-6-sol"]) for name in "ab"]
    team = Parallel("both", [*agents, broken], collect_failures=True)
    provider.script = {
        "a": [[Call("fetch", {"seconds": s}) for s in (9, 0.02, 0)], "", "A."],
        "b": [Fail(400), [Call("fetch", "{oops"), Call("missing")], "B."],
    }
    assert (await run(team, thread_id="t")).status == "completed"
    before = len(made), len(provider.requests)

    assert replay(io.BytesIO(b"".join(await exported(client, "t"))), team).steps >= 12
    assert (len(made), len(provider.requests)) == before
