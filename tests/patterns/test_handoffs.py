import re

import pytest
from pydantic import BaseModel

from handloom import Agent, Graph, Reply, RoundRobin, Swarm, handoff, node
from handloom.testing import Call, Say
from handloom_contracts.facts import ToolFinished
from tests.patterns.common import asked, says
from tests.support.waiting import events_of

GPT, CLAUDE, GEMINI = "gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash"
ADD = Call("add", {"a": 3, "b": 4})


class Ticket(BaseModel):
    order: int


def to(target, **payload):
    return Call(f"transfer_to_{target}", payload)


@pytest.fixture
def add():
    def add(a: int, b: int) -> int:
        """Add."""
        add.calls += 1
        return a + b

    add.calls = 0
    return add


def agents(*names):
    return [Agent(name, GPT) for name in names]


async def test_a_swarm_offers_allowed_targets_and_keeps_its_active_member(run, provider):
    swarm = Swarm("desk", agents("a", "b", "c"), handoffs={"b": ["c"], "c": []})
    provider.script = {"a": [to("b")], "b": [to("c")], "c": ["Hello.", "Hello again."]}
    assert (await run(swarm, "One.", thread_id="t")).output == "Hello."
    assert (await run(swarm, "Two.", thread_id="t")).output == "Hello again."
    assert [request.tools for request in provider.requests] == [
        ["transfer_to_b", "transfer_to_c"],
        ["transfer_to_c"],
        [],
        [],
    ]
    assert provider.requests[-1].text.endswith("assistant: Hello.\nuser: Two.")


@pytest.mark.parametrize("calls", [[ADD, to("bob")], [to("bob"), ADD]])
async def test_a_tool_call_and_a_handoff_in_one_reply(run, provider, client, add, calls):
    provider.script = {"alice": [calls, "Thanks."], "bob": [to("alice")]}
    result = await run(Swarm("desk", [Agent("alice", CLAUDE, tools=[add]), Agent("bob", GEMINI)]))
    assert (result.output, add.calls) == ("Thanks.", 1)
    assert re.search(r"\[alice called add\(.*\)\]: 7", asked(provider, "bob")[0].text)
    assert len(await events_of(client, result.thread_id, ToolFinished)) == 3


async def test_of_two_handoffs_in_one_reply_the_first_wins(run, provider):
    provider.script = {"triage": [[to("billing"), to("shipping")], "Bye."], "billing": to("triage")}
    result = await run(Swarm("desk", agents("triage", "billing", "shipping")))
    assert result.output == "Bye."
    assert "Declined: this reply already hands to billing." in provider.requests[-1].text


async def test_invented_tools_get_the_valid_choices_and_earlier_steps_are_kept(run, provider, add):
    provider.script = {"a": [*[ADD] * 8, Call("serach"), to("a"), to("b")], "b": "Done."}
    result = await run(Swarm("desk", [Agent("a", GPT, tools=[add]), Agent("b", GPT)]))
    assert (result.output, add.calls) == ("Done.", 8)
    for request in provider.requests[9:11]:
        assert "The tools are: transfer_to_b, add." in request.results[0]
    assert provider.requests[-1].text.count("[a called add") == 8


@pytest.mark.parametrize(("promises", "output"), [(1, "Refunded."), (3, None)])
async def test_a_promised_handoff_is_asked_for_and_never_the_answer(
    run, provider, promises, output
):
    provider.script = {"triage": ["I will pass you on."] * promises + [to("b")], "b": "Refunded."}
    result = await run(Swarm("desk", [Agent("triage", GPT, route_only=True), *agents("b")]))
    assert (result.output, result.stop_reason) == (
        output,
        "finished" if output else "invalid_answer",
    )
    assert "I will pass" not in str([message.text for message in result.messages])


@pytest.mark.parametrize("hide", [False, True])
async def test_each_provider_accepts_a_history_that_others_helped_to_make(run, provider, add, hide):
    models = {"a": CLAUDE, "b": GEMINI, "c": "deepseek-flash", "d": GPT}
    ring = dict(zip(models, "bcda", strict=True))
    tools = {name: [add, handoff(then, hide_history=hide)] for name, then in ring.items()}
    provider.script = {
        name: [[ADD, ADD], Say("Over.", [to(then)]), ADD, to(then) if name != "d" else "Done."]
        for name, then in ring.items()
    }
    graph = Graph("ring", [Agent(name, models[name], tools=tools[name]) for name in models])
    assert ((await run(graph)).output, add.calls) == ("Done.", 12)
    assert ("Over." in provider.requests[-1].text) != hide


@pytest.mark.parametrize("hide", [False, True])
async def test_a_payload_is_checked_and_becomes_the_targets_input(run, provider, hide):
    desk = node(name="desk")(lambda ctx: [ctx.input, "SECRET" in str(list(ctx.messages))])
    front = Agent("front", GPT, tools=[handoff(desk, payload=Ticket, hide_history=hide)])
    provider.script = {"front": [to("desk", order="none"), to("desk", order=7)]}
    assert (await run(Graph("g", [front, desk]), "SECRET")).output == [{"order": 7}, not hide]
    assert "valid integer" in provider.requests[1].results[0]


async def test_two_payloads_for_one_node_are_both_delivered(run, provider):
    desk = node(name="desk")(lambda ctx: ctx.input["order"])
    fronts = [Agent(name, GPT, tools=[handoff(desk, payload=Ticket)]) for name in "ab"]
    provider.script = {"a": to("desk", order=1), "b": to("desk", order=2)}
    assert (await run(Graph("g", [*fronts, desk], entry=fronts))).outputs == {"desk": [1, 2]}


async def test_only_the_payload_of_a_handoff_leaves_a_nested_team(run, provider):
    clerk = Agent("clerk", GPT, tools=[handoff("boss", scope="parent", payload=Ticket)])
    inner = RoundRobin("inner", [says("notes", "INNER"), clerk])
    provider.script = {"clerk": Say("INNER", [to("boss", order=7)]), "boss": "Handled."}
    result = await run(Graph("outer", [inner, Agent("boss", CLAUDE)]))
    assert (result.output, result.teams[0].stop_reason) == ("Handled.", "handoff")
    assert '{"order":7}' in provider.requests[-1].text
    assert "INNER" not in provider.requests[-1].text


async def test_a_function_hands_off_only_where_it_is_allowed(run):
    a = node(name="a")(lambda ctx: Reply(to=ctx.task))
    swarm = Swarm("desk", [a, says("b"), says("c")], handoffs={"a": ["b"]})
    assert (await run(swarm, "b")).output == "b1"
    refused = await run(swarm, "c")
    assert (refused.status, refused.stop_reason) == ("failed", "invalid_handoff")
    assert refused.detail.endswith("it may hand to: b.")
