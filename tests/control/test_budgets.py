import asyncio

import pytest

from handloom import Agent, Budget, Model, Price, RoundRobin, Supervisor, node
from handloom.testing import Call, Fail


def counting(request):
    return f"Reply {len(request.text)}."


def ring(model="gpt-6-luna", **options):
    return RoundRobin("ring", [Agent("a", model), Agent("b", model)], **options)


async def test_routers_and_retries_count_and_a_retry_goes_on(run, client, provider):
    choices = [Fail(500), {"next": "a"}, {"next": "a"}, {"next": "FINISH"}]
    provider.script = {"boss:chooser": choices, "a": counting}
    team = Supervisor("boss", "gpt-6-luna", [Agent("a", "gpt-6-luna")])
    result = await run(team, budget=Budget(model_calls=4))
    assert (result.status, result.stop_reason) == ("failed", "budget_model_calls")
    assert (len(provider.requests), result.output[:5]) == (4, "Reply")

    await client.retry(result.thread_id, Budget(model_calls=6))
    result = await client.result(result.thread_id)
    assert (result.status, result.usage.model_calls, len(provider.requests)) == ("completed", 6, 6)


@pytest.mark.parametrize("budget", [Budget(tokens=3000), Budget(cost=0.003)])
async def test_tokens_and_cost_are_reserved_before_each_call(run, provider, budget):
    provider.script = lambda request: f"{len(request.text)} " + "word " * 60
    model = Model("gpt-6-luna", max_output_tokens=200, price=Price(input=1, output=1))
    result = await run(ring(model, budget=budget))
    assert result.stop_reason == ("budget_tokens" if budget.tokens else "budget_cost")
    assert len(provider.requests) > 1
    assert result.usage.tokens <= 3000


async def test_a_cost_limit_on_an_unpriced_model_is_an_error(run, provider):
    team = ring(Model("local", base_url="http://127.0.0.1:9/v1"), budget=Budget(cost=1))
    assert ((await run(team)).stop_reason, provider.requests) == ("unpriced_model", [])


async def test_calls_past_the_tool_budget_are_not_made(run, provider):
    made = []

    def note(number: int) -> None:
        made.append(number)

    provider.script = {"a": [[Call("note", {"number": n}) for n in range(5)], "Sorry."]}
    agent = Agent("a", "claude-sonnet-5-5", tools=[note])
    result = await run(agent, thread_id="t", budget=Budget(tool_calls=3))
    assert (result.stop_reason, len(made)) == ("budget_tool_calls", 3)

    await run(agent, "What happened?", thread_id="t")
    assert provider.requests[1].text.count("was not made") == 2


async def test_a_nested_team_may_have_a_tighter_budget(run, provider):
    provider.script = {
        "boss": [Call("ring", {"task": "Talk."}), lambda request: request.results[0]],
        "a": counting,
        "b": counting,
    }
    boss = Agent("boss", "gpt-6-luna", tools=[ring(budget=Budget(model_calls=3)).as_tool()])
    result = await run(boss, budget=Budget(model_calls=100))
    assert "budget_model_calls" in result.output
    assert len(provider.requests) == 5


async def test_a_deadline_interrupts_and_a_retry_has_a_new_one(run, client):
    tries = []

    @node
    async def slow(ctx):
        tries.append(ctx.idempotency_key)
        await asyncio.sleep(60 if len(tries) == 1 else 0)
        return "Done."

    result = await run(slow, budget=Budget(seconds=1.5))
    assert (result.status, result.stop_reason) == ("failed", "deadline")
    await client.retry(result.thread_id, Budget(seconds=60))
    assert (await client.result(result.thread_id)).output == "Done."
    assert tries == tries[:1] * 2


async def test_calls_that_report_no_usage_still_count_against_a_cost_limit(
    run, provider, monkeypatch
):
    monkeypatch.setattr("handloom.models.call._priced", lambda model, reply: None)
    provider.script = counting
    model = Model("gpt-6-luna", max_output_tokens=1000, price=Price(input=0, output=1000))
    result = await run(ring(model, max_turns=5), budget=Budget(cost=2.5))
    assert (result.stop_reason, len(provider.requests)) == ("budget_cost", 2)
