"""Teams in teams, and members as tools."""

import asyncio

from pydantic import BaseModel

from handloom import Agent, Graph, Parallel, RoundRobin, Supervisor, node
from handloom.teams.team import MAX_DEPTH
from handloom.testing import Call
from tests.patterns.common import asked, fails, says
from tests.support.waiting import events_of

GPT = "gpt-6-luna"


async def test_every_event_of_three_levels_has_its_namespace_and_task_path(run, provider, client):
    def ping() -> str:
        """Ping."""
        return "pong"

    pair = RoundRobin("pair", [Agent("coder", GPT, tools=[ping])], max_turns=1)
    company = Supervisor("company", GPT, [Parallel("dev", [says("docs"), pair], merge=says("m"))])
    provider.script = {
        "company:chooser": ["dev", "dev", "FINISH"],
        "coder": [Call("ping"), "A", "B"],
    }
    result = await run(company)

    expected = {("company", "company", None)}
    expected |= {("company", f"company/company:chooser#{n}", "company:chooser") for n in (1, 3, 5)}
    for dev in ("company/dev#2", "company/dev#4"):
        expected |= {
            ("company/dev", dev, None),
            ("company/dev", f"{dev}/docs#1", "docs"),
            ("company/dev/pair", f"{dev}/pair#2", None),
            ("company/dev/pair", f"{dev}/pair#2/coder#1", "coder"),
            ("company/dev", f"{dev}/m#3", "m"),
        }
    events = await events_of(client, result.thread_id)
    assert {(event.namespace, event.task, event.agent) for event in events} == expected
    assert [(team.task, team.output) for team in result.teams] == [
        ("company/dev#2/pair#2", "A"),
        ("company/dev#2", "m1"),
        ("company/dev#4/pair#2", "B"),
        ("company/dev#4", "m2"),
    ]
    assert provider.requests[-1].text == "user: Begin.\n[dev]: m1\n[dev]: m2"


async def test_teams_nest_to_the_limit(run):
    team = says("deepest")
    for level in range(MAX_DEPTH):
        team = Graph(f"level{level}", [team])
    result = await run(team)
    assert (result.output, len(result.teams)) == ("deepest1", MAX_DEPTH - 1)


async def test_parallel_calls_of_one_team_each_see_their_arguments_alone(run, provider):
    class Order(BaseModel):
        id: int

    both = asyncio.Barrier(2)

    @node
    async def look(ctx):
        await both.wait()
        return f"INNER {ctx.input['id']}"

    desk = RoundRobin("desk", [look, Agent("clerk", "gemini-3.5-flash")], max_turns=2)
    provider.script = {
        "manager": [[Call("desk", {"id": 1}), Call("desk", {"id": 2})], "Both shipped."],
        "clerk": lambda request: f"Order {request.text[-1]} shipped.",
    }
    await run(Agent("manager", "claude-sonnet-5-5", tools=[desk.as_tool(input=Order)]), "MARKER")
    assert provider.requests[-1].results == ["Order 1 shipped.", "Order 2 shipped."]
    assert "INNER" not in provider.requests[-1].text
    assert not any("MARKER" in request.text for request in asked(provider, "clerk"))


async def test_a_delegates_failure_is_an_error_result(run, provider):
    provider.script = {"manager": [Call("desk", {"task": "Look."}), lambda r: r.results[0]]}
    result = await run(Agent("manager", GPT, tools=[Graph("desk", [fails("look")]).as_tool()]))
    assert result.output.endswith("desk failed (error): look: ValueError: broken")


async def test_a_worker_that_is_routed_to_again_sees_no_routing(run, provider):
    provider.script = {
        "boss:chooser": [*({"next": "w", "brief": f"Part {n}."} for n in (1, 2, 3)), "FINISH"],
        "w": ["One.", "Two.", "Three."],
    }
    await run(Supervisor("boss", GPT, [Agent("w", GPT)]))
    last = asked(provider, "w")[-1]
    assert not last.tools
    assert [message.text for message in last.messages] == [
        "Begin.\nYour task now: Part 1.",
        "One.",
        "Your task now: Part 2.",
        "Two.",
        "Your task now: Part 3.",
    ]
