"""Claude pauses a long turn. Each continuation is a model call like any other."""

from handloom import Agent, Budget, Model, Price
from handloom.testing import Say


async def test_a_paused_turn_keeps_to_a_cost_budget_and_a_retry_goes_on(run, client, provider):
    model = Model("claude-sonnet-5-5", price=Price(1, 1), max_output_tokens=100_000)
    pause = Say("Searching.", finish="pause", input_tokens=10, output_tokens=90_000)
    provider.script = {"finder": [pause, pause, "Found."]}
    result = await run(Agent("finder", model), thread_id="t", budget=Budget(cost=0.25))
    assert (result.stop_reason, result.usage.model_calls) == ("budget_cost", 2)
    assert 0.18 < result.usage.cost < 0.25

    await client.retry("t", Budget(cost=1))
    assert (await client.result("t")).output == "Found."
    assert [request.last.role for request in provider.requests] == ["user", *["assistant"] * 2]
