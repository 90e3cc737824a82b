"""Teams that hold members of other apps, on a real server."""

from dataclasses import dataclass

import pytest

import handloom
from handloom import (
    Agent,
    Budget,
    Graph,
    Remote,
    Reply,
    RoundRobin,
    Supervisor,
    Swarm,
    handoff,
    node,
)
from handloom.bus.bus import open_bus
from handloom.bus.registry import Deployment
from handloom.errors import ConflictError, NotFoundError, UsageError
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.testing import Call, replay_async
from handloom_contracts.facts import Replied
from tests.support.waiting import events_of, until

MODEL = "gpt-6-luna"


def says(name, text):
    return node(name=name)(lambda ctx: text)


async def test_a_supervisor_reads_the_owners_description_and_briefs_its_agent(serve, run, provider):
    await serve(Agent("billing", MODEL, description="Knows invoices."), app="money")
    provider.script = {
        "desk:chooser": [{"next": "billing", "brief": "Find it."}, {"next": "FINISH"}],
        "billing": ["It is paid."],
    }

    result = await run(Supervisor("desk", MODEL, [Remote("billing")]), "Is invoice 7 paid?")

    assert result.output == "It is paid."
    chooser, billing, _ = provider.requests
    assert "- billing: Knows invoices." in chooser.system
    seen = "\n".join(message.text for message in billing.messages)
    assert "Is invoice 7 paid?" in seen
    assert "Find it." in seen


@pytest.mark.parametrize("kind", ["agent", "agent with a handoff", "team"])
async def test_a_remote_member_of_a_swarm_hands_back(serve, run, provider, kind):
    if kind == "team":
        back = handoff(Remote("triage"), scope="parent")
        billing, speaker = Swarm("billing", [Agent("clerk", MODEL, tools=[back])]), "clerk"
    else:
        tools = [] if kind == "agent" else [handoff(Remote("triage"))]
        billing, speaker = Agent("billing", MODEL, tools=tools), "billing"
    await serve(billing)
    provider.script = {
        "triage": [Call("transfer_to_billing"), "Back with me."],
        speaker: [Call("transfer_to_triage")],
    }

    triage = Agent("triage", MODEL, description="Greets.")
    result = await run(Swarm("desk", [triage, Remote("billing")]))

    assert (result.status, result.output) == ("completed", "Back with me.")
    assert "Hand the conversation to triage. Greets." in str(provider.requests[1].body)


async def test_a_handoff_with_nowhere_to_go_is_not_offered(serve, run, provider):
    clerk = Agent("clerk", MODEL, tools=[handoff(Remote("triage"), scope="parent")])
    billing = Swarm("billing", [clerk])
    provider.script = {"clerk": "Done."}

    assert (await run(billing)).output == "Done."
    assert (await run(Graph("desk", [Remote("billing")]))).output == "Done."
    assert "transfer_to_triage" not in str([request.body for request in provider.requests])


async def test_a_remote_team_is_a_tool_with_its_owners_description(serve, run, provider):
    await serve(Graph("billing", [says("ledger", "42 euros")], description="Knows invoices."))
    provider.script = {"desk": [Call("billing", {"task": "Sum it."}), lambda r: r.results[0]]}

    result = await run(Agent("desk", MODEL, tools=[Remote("billing").as_tool()]))

    assert result.output == "42 euros"
    assert "Knows invoices." in str(provider.requests[0].body)


async def test_two_apps_each_have_a_writer_and_their_own_state(serve, run, client, tmp_path):
    @dataclass
    class Ours:
        card: str = ""

    @dataclass
    class Theirs:
        drafts: int = 3

    ours = node(name="writer")(lambda ctx: Reply("ours", update={"card": "4111"}))
    theirs = node(name="writer")(lambda ctx: f"{ctx.state} after {ctx.messages[-1].text}")
    await serve(Graph("press", [theirs], state=Theirs))
    await serve(node(name="peek")(lambda ctx: f"{ctx.messages[-1].text}; {ctx.state}"))
    members = [ours, Remote("press"), Remote("peek")]
    desk = RoundRobin("desk", members, max_turns=3, state=Ours)

    result = await run(desk)

    assert result.output.endswith("Theirs(drafts=3) after ours; {}")
    await client.export(result.thread_id, tmp_path / "thread.jsonl")
    assert (await replay_async(tmp_path / "thread.jsonl", desk)).steps == 1


async def test_limits_and_the_budget_reach_into_a_remote_team(serve, run, provider):
    await serve(RoundRobin("billing", [Agent("clerk", MODEL)], max_turns=9, max_repeats=None))
    provider.script = {"clerk": "Again."}
    desk = Graph("desk", [Remote("billing")])

    assert (await run(desk, limits={"billing": 2})).usage.model_calls == 2
    cut = await run(desk, budget=Budget(model_calls=3))
    assert (cut.stop_reason, cut.usage.model_calls) == ("budget_model_calls", 3)


async def test_a_run_records_the_release_of_each_app(serve, run, client):
    await serve(says("billing", "Paid."), app="money")

    result = await run(Graph("desk", [Remote("billing")]))

    first, *_ = [event async for event in client.events(result.thread_id)]
    served = [await client.team(name) for name in ("desk", "billing")]
    assert first.data.releases == {each.app: each.release for each in served}
    assert all(first.data.releases.values())


async def test_a_name_that_nobody_serves_is_refused_before_anything_is_stored(run, client):
    with pytest.raises(NotFoundError, match=r"'desk' needs Remote\('biling'\).*deployed: desk"):
        await run(Graph("desk", [Remote("biling")]), thread_id="t1")
    with pytest.raises(NotFoundError):
        await client.snapshot("t1")


async def test_a_cycle_is_refused_by_name(serve, run):
    await serve(Graph("billing", [Remote("shipping")]))
    await serve(Graph("shipping", [Remote("billing")]))

    with pytest.raises(UsageError, match="'billing' -> 'shipping' -> 'billing'"):
        await run(Graph("desk", [Remote("billing")]))


async def test_nesting_is_counted_across_apps(serve, run):
    def nested(name, member, levels):
        for level in range(1, levels):
            member = Graph(f"{name}{level}", [member])
        return Graph(name, [member])

    await serve(nested("billing", says("clerk", "Deep."), 10))

    assert (await run(nested("fits", Remote("billing"), 6))).output == "Deep."
    with pytest.raises(UsageError, match="more than 16 deep, through 'desk' -> 'billing'"):
        await run(nested("desk", Remote("billing"), 7))


async def test_a_remote_on_an_older_handloom_is_refused(run):
    old = Deployment(app="money", team=App("money", [says("billing", "")]).teams["billing"])
    async with open_bus(Settings.read()) as bus:
        subject = bus.subjects.under("registry", "team", "billing")
        await bus.js.publish(subject, old.model_dump_json(exclude_defaults=True).encode())

    with pytest.raises(ConflictError, match=r"Remote\('billing'\), whose app 'money'.*too old"):
        await run(Graph("desk", [Remote("billing")]))


def test_mistakes_in_declaring_one():
    with pytest.raises(UsageError, match="has no url"):
        Remote("billing", token_env="TOKEN")
    with pytest.raises(UsageError, match="Another app serves"):
        App("desk", [Remote("billing")])
    with pytest.raises(UsageError, match=r"hand to Remote\('triage'\)"):
        App("desk", [Agent("clerk", MODEL, tools=[handoff("triage", scope="parent")])])


async def test_a_run_waits_by_name_for_a_project_that_is_down(serve, client):
    billing = Graph("billing", [says("clerk", "Paid.")])
    async with handloom.serve(billing, app="money"):
        pass
    await serve(Graph("desk", [Remote("billing")]))
    await client.start("desk", "Begin.", thread_id="t1")

    async def waits():
        return [wait for wait in await client.why("t1") if "clerk" in str(wait)]

    [wait] = await until(waits)
    assert wait.kind == "no_replica"
    await serve(billing, app="money")
    assert (await client.result("t1")).output == "Paid."


async def test_a_fork_goes_on_inside_a_remote_team(serve, run, client):
    await serve(RoundRobin("billing", [says("clerk", "Due."), says("boss", "Paid.")], max_turns=2))
    result = await run(Graph("desk", [Remote("billing")]))
    first, _ = await events_of(client, result.thread_id, Replied)

    copy = await client.fork(result.thread_id, first.position)

    assert (await client.result(copy.thread_id)).output == "Paid."
