"""Plan-act-reflect and plan-execute."""

import asyncio

import pytest

from handloom import PlanActReflect, PlanExecute, node
from handloom.testing import Call
from tests.patterns.common import asked, fails, says

GPT, CLAUDE = "gpt-6-luna", "claude-sonnet-5-5"


def price(item: str) -> str:
    """Look up a price."""
    return f"{item} costs 5"


def plan(*tasks):
    """Each task is its id, its executor, and the ids that it depends on."""
    split = [task.split() for task in tasks]
    return {
        "tasks": [
            {"id": id, "executor": executor, "task": f"do {id}", "depends_on": after}
            for id, executor, *after in split
        ]
    }


async def test_acting_calls_no_model_and_a_critique_goes_back_to_the_plan(run, provider):
    provider.script = {
        "trip:plan": [Call("price", {"item": "train"}), Call("price", {"item": "bed"})],
        "trip:reflect": ["I cannot say [DONE] with no bed.", "It is 10. **[DONE]**"],
    }
    result = await run(PlanActReflect("trip", GPT, reflect_model=CLAUDE, tools=[price]))
    assert (result.stop_reason, result.output) == ("finished", "It is 10.")
    assert [request.model for request in provider.requests] == [GPT, CLAUDE] * 2
    assert "train costs 5" in provider.requests[1].last.text
    assert "with no bed" in provider.requests[2].last.text


@pytest.mark.parametrize(("verdict", "reason"), [("[DONE]", "finished"), ("No.", "max_iterations")])
async def test_neither_a_bare_marker_nor_a_critique_is_the_answer(run, provider, verdict, reason):
    provider.script = {"trip:plan": ["One.", "Two."], "trip:reflect": ["Again.", verdict]}
    result = await run(PlanActReflect("trip", GPT, max_iterations=2))
    status = "completed" if reason == "finished" else "incomplete"
    assert (result.status, result.stop_reason, result.output) == (status, reason, "Two.")


async def test_independent_tasks_run_in_parallel_and_their_status_is_state(run, provider):
    both = asyncio.Barrier(2)

    @node
    async def study(ctx):
        await both.wait()
        return ctx.task

    @node
    def report(ctx):
        return {"status": ctx.state["status"], "saw": [result.text for result in ctx.results]}

    provider.script = {"job:planner": [plan("c report a b", "a study", "b study")]}
    result = await run(PlanExecute("job", GPT, [study, report]))
    assert result.output == {"status": ["running", "done", "done"], "saw": ["do a", "do b"]}
    assert result.state["status"] == ["done"] * 3
    assert [task["id"] for task in result.state["plan"]] == ["c", "a", "b"]


async def test_after_a_failure_the_planner_sees_what_became_of_its_plan(run, provider):
    provider.script = {"job:planner": [plan("a good", "b bad", "c good b"), plan("d good")]}
    result = await run(PlanExecute("job", CLAUDE, [says("good"), fails("bad")]))
    assert (result.status, result.outputs) == ("completed", {"good": ["good1", "good2"]})
    first, second = provider.requests
    assert "last plan" not in first.system
    assert "- done: good: do a\n- failed: bad: do b\n- pending: good: do c" in second.system
    assert "ValueError: broken" in second.text


async def test_replanning_is_bounded(run, provider):
    provider.script = {"job:planner": plan("a bad")}
    result = await run(PlanExecute("job", GPT, [fails("bad")], max_replans=1))
    assert (result.status, result.stop_reason) == ("failed", "max_replans")
    assert (len(provider.requests), result.state["status"]) == (2, ["failed"])


@pytest.mark.parametrize(
    ("tasks", "feedback"),
    [
        ([], "at least 1 item"),
        (["a nobody"], "no executor 'nobody'. Use: good"),
        (["a good", "a good"], "an id of its own"),
        (["a good z"], "depends on 'z', which is not planned"),
        (["a good b", "b good a"], "depend on each other"),
    ],
)
async def test_an_invalid_plan_is_sent_back(run, provider, tasks, feedback):
    provider.script = {"job:planner": [plan(*tasks), plan("a good")]}
    assert (await run(PlanExecute("job", GPT, [says("good")]))).output == "good1"
    assert feedback in asked(provider, "job:planner")[1].last.text
