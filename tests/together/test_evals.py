"""Evals of past threads that used other features."""

import io
import json
from typing import TypedDict

import pytest

from handloom import (
    Agent,
    File,
    Graph,
    Human,
    MCPTools,
    Model,
    OutcomeUnknownError,
    Remote,
    Reply,
    RoundRobin,
    Swarm,
    Wait,
    handoff,
    node,
    tool,
)
from handloom.evals import Case, evaluate_async
from handloom.testing import Call
from tests.interop.peers import technician
from tests.teams.test_mcp import SHOP
from tests.together.shop import MODEL


async def case_of(client, **options):
    lines = [line async for line in client.export_lines("t")]
    return Case.from_export(io.BytesIO(b"".join(lines)), **options)


async def trial_of(client, team, **options):
    [trial] = (await evaluate_async(team, [await case_of(client)], **options)).trials
    return trial


def calling(*call):
    return lambda request: request.last.text if request.last.role == "tool" else Call(*call)


async def test_a_background_call_stays_in_the_background(client, run, provider):
    @tool(approval=True, background=True)
    def refund(cents: int) -> str:
        """Pay back."""
        return f"paid {cents}"

    provider.script = calling("refund", {"cents": 9})
    clerk = Agent("clerk", MODEL, tools=[refund])
    first = await run(clerk, thread_id="t")
    await run(clerk, "Any news?", thread_id="t")
    started = await client.approve("t", first.pending[0].id)
    await client.result("t", started.run_id)
    heard = [request.last.text for request in provider.requests]
    trial = await trial_of(client, clerk)
    assert (trial.output, trial.unanswered) == ("paid 9", [])
    assert [request.last.text for request in provider.requests] == heard * 2


async def test_a_rejected_background_call_is_rejected_again(client, run, provider):
    @tool(approval=True, background=True)
    def refund(cents: int) -> str:
        """Pay back."""

    provider.script = calling("refund", {"cents": 9})
    clerk = Agent("clerk", MODEL, tools=[refund])
    first = await run(clerk, thread_id="t")
    started = await client.reject("t", first.pending[0].id, "Too late.", by="eval")
    told = await client.result("t", started.run_id)
    trial = await trial_of(client, clerk)
    assert (trial.output, trial.unanswered) == (told.output, [])


async def test_edited_arguments(client, run, provider):
    @tool(approval=True)
    def refund(cents: int) -> str:
        """Pay back."""
        return f"paid {cents}"

    provider.script = calling("refund", {"cents": 9})
    clerk = Agent("clerk", MODEL, tools=[refund])
    first = await run(clerk, thread_id="t")
    await client.approve("t", first.requests[0].id, {"cents": 5})
    told = await client.result("t")
    assert (await trial_of(client, clerk)).output == told.output


async def test_large_values_and_files(client, run, provider):
    @tool
    def read(text: str) -> list:
        """Read."""
        return [text[:5] + "b" * 300_000, File("a.txt", "c" * 300_000)]

    @node
    def measure(ctx):
        return f"{len(ctx.results[0].text)}"

    provider.script = lambda r: (
        "d" * 300_000 if r.results else Call("read", {"text": "a" * 100_000})
    )
    reader = Agent("reader", Model(MODEL, max_output_tokens=100_000), tools=[read])
    team = Graph("g", [reader, measure]).edge(reader, measure)
    past = await run(team, "e" * 200_000, thread_id="t")
    assert past.status == "completed", past.detail
    trial = await trial_of(client, team, scorers=[lambda result, _: result.files == past.files])
    assert (trial.output, trial.unanswered, trial.passed) == (past.output, [], True)


async def test_a_wait_that_timed_out(client, run):
    chase = node(name="chase")(lambda ctx: "Late.")
    thank = node(name="thank")(lambda ctx: "Thanks.")
    wait = Wait("delivered", timeout=0.05, on_timeout=chase)
    team = Graph("g", [wait, thank]).edge(wait, thank)
    await run(team, thread_id="t")
    assert (await client.result("t", wait=True)).output == "Late."
    trial = await trial_of(client, team)
    assert (trial.output, trial.unanswered) == ("Late.", [])


async def test_a_function_that_wrote_state(client, run, provider):
    class State(TypedDict, total=False):
        n: int

    @node
    def first(ctx):
        return Reply("one", update={"n": 1})

    provider.script = lambda r: "two"
    team = RoundRobin("g", [first, Agent("a", MODEL)], state=State, max_turns=2)
    past = await run(team, thread_id="t")
    assert past.status == "completed", past.detail
    assert (await trial_of(client, team, scorers=[lambda r, _: r.state == {"n": 1}])).passed


async def test_a_remote_as_a_tool(client, serve, run, provider):
    await serve(node(name="billing")(lambda ctx: "Paid."))
    provider.script = lambda r: (
        r.last.text
        if r.results
        else Call(r.tools[0], {next(iter(r.tool_schemas[r.tools[0]]["properties"])): "x"})
    )
    team = Agent("a", MODEL, tools=[Remote("billing").as_tool()])
    await run(team, thread_id="t")
    trial = await trial_of(client, team)
    assert (trial.output, trial.unanswered) == ("Paid.", [])


async def test_a_remote_that_hands_back(client, serve, run, provider):
    clerk = Agent("clerk", MODEL, tools=[handoff(Remote("triage"), scope="parent")])
    await serve(Swarm("billing", [clerk]))
    provider.script = {
        "triage": [Call("transfer_to_billing"), "Done."] * 2,
        "clerk": [Call("transfer_to_triage")],
    }
    team = Swarm("front", [Agent("triage", MODEL), Remote("billing")])
    assert (await run(team, thread_id="t")).output == "Done."
    trial = await trial_of(client, team)
    assert (trial.output, trial.unanswered) == ("Done.", [])


async def test_a_remotes_question_does_not_answer_ours(client, serve, run, provider):
    await serve(RoundRobin("billing", [Human("boss")], max_turns=1))
    team = RoundRobin("front", [Remote("billing"), Human("customer")], max_turns=2)
    result = await run(team, thread_id="t")
    for answer in ("From the boss.", "From the customer."):
        await client.resolve("t", result.requests[0].id, answer)
        result = await client.result("t")
    assert (await trial_of(client, team)).output == "From the customer."


async def test_a_remotes_tool_does_not_answer_ours(client, serve, run, provider):
    def lookup(answer):
        return tool(name="lookup", description="Look.")(lambda: answer)

    provider.script = calling("lookup")
    await serve(Agent("billing", MODEL, tools=[lookup("theirs")]))
    team = RoundRobin(
        "front", [Remote("billing"), Agent("a", MODEL, tools=[lookup("ours")])], max_turns=2
    )
    assert (await run(team, thread_id="t")).output == "ours"
    assert (await trial_of(client, team)).output == "ours"


async def test_labels_reach_the_agents(client, run, provider):
    provider.script = lambda request: request.system
    clerk = Agent("clerk", MODEL, instructions=lambda ctx: f"Plan: {ctx.labels.get('plan')}")
    past = await run(clerk, thread_id="t", labels={"plan": "gold"})
    assert (await trial_of(client, clerk)).output == past.output


async def test_a_run_of_another_team_on_the_thread(client, run, provider):
    provider.script = lambda request: request.last.text
    clerk = Agent("clerk", MODEL)
    await run(clerk, "One.", thread_id="t")
    await run(node(name="summary")(lambda ctx: "Summed up."), "Sum up.", thread_id="t")
    assert (await trial_of(client, clerk)).output == "One."


async def test_an_earlier_run_that_fails_fails_the_case(client, run, provider):
    step = node(name="step")(lambda ctx: "Fine.")
    await run(step, "Two.", thread_id="t")
    case = await case_of(client, task="One.", then=["Two."])
    assert (await evaluate_async(step, [case])).failures


async def test_a_run_that_was_retried(client, run):
    replies = iter([None, "Fine."])
    flaky = node(name="flaky")(lambda ctx: next(replies).strip())
    assert (await run(flaky, thread_id="t")).status == "failed"
    await client.retry("t")
    await client.result("t")
    assert (await trial_of(client, flaky)).output == "Fine."


async def test_an_a2a_members_question_does_not_answer_ours(client, run):
    async with technician() as tech:
        team = RoundRobin("g", [Remote("tech", url=tech.url), Human("customer")], max_turns=2)
        result = await run(team, "ask", thread_id="t")
        for answer in ("The blue one.", "Thanks."):
            await client.resolve("t", result.requests[0].id, answer)
            result = await client.result("t")
        assert (await trial_of(client, team)).output == "Thanks."
        assert len(tech.messages) == 2


@pytest.mark.slow
async def test_an_mcp_tool_is_answered_from_the_record(client, run, provider, tmp_path):
    provider.script = calling("refund", {"amount": 5})
    clerk = Agent("clerk", MODEL, tools=[MCPTools("shop", command=SHOP, cwd=tmp_path)])
    past = await run(clerk, thread_id="t")
    assert (await trial_of(client, clerk)).output == past.output
    assert len((tmp_path / "calls").read_text().splitlines()) == 1


@pytest.mark.slow
async def test_the_command_prints_json_alone(client, run, processes, tmp_path):
    await run(node(name="step")(lambda ctx: b"\x89PNG\r\n\x1a\n" * 3), thread_id="t")
    await client.export("t", tmp_path / "t.jsonl")
    file = processes.write("""
        from handloom import node
        print("Loading.")
        team = node(name="step")(lambda ctx: 1 / 0)
    """)
    done = processes.run("eval", file, "t.jsonl", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["report"]["trials"][0]["scores"] == {"completed": 1}


async def test_a_resolved_outcome(client, run, provider):
    @tool
    def ship() -> str:
        """Ship."""
        raise OutcomeUnknownError("Cut off.")

    provider.script = calling("ship")
    clerk = Agent("clerk", MODEL, tools=[ship])
    first = await run(clerk, thread_id="t")
    await client.resolve("t", first.requests[0].id, "It left.")
    await client.result("t")
    assert (await trial_of(client, clerk)).output == "It left."
