"""What a function that wraps another framework tells its context."""

import pytest

from handloom import Agent, Budget, Graph, Usage, node
from handloom.testing import Say

USED = Usage(input_tokens=150_000, output_tokens=200)


def reporting(usage, model="", name="wrapper"):
    """A plain function, so it reports from another thread."""
    return node(name=name)(lambda ctx: ctx.report(usage, model=model))


@pytest.mark.parametrize("model", ["gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash"])
async def test_reported_calls_cost_what_an_agents_own_do(run, provider, model):
    provider.script = lambda _: Say("Hi.", input_tokens=150_000, output_tokens=200)
    one = (await run(Agent("native", model))).usage
    three = (USED + USED + USED).model_dump(exclude_defaults=True)
    reported = (await run(reporting(Usage(**three, model_calls=3), model))).usage
    assert (reported.model_calls, reported.unpriced_calls) == (3, 0)
    assert reported.cost == pytest.approx(3 * one.cost)
    assert one.cost > 0


@pytest.mark.parametrize(
    ("usage", "model", "cost", "unpriced"),
    [
        (USED, "", 0, 1),
        (USED, "a-model-of-our-own", 0, 1),
        (Usage(input_tokens=9, cost=0.5), "gpt-6-luna", 0.5, 0),
        (Usage(input_tokens=9, cost=0), "gpt-6-luna", 0, 0),
    ],
)
async def test_a_given_cost_stands_and_an_unknown_one_is_not_free(
    run, usage, model, cost, unpriced
):
    used = (await run(reporting(usage, model))).usage
    assert (used.model_calls, used.cost, used.unpriced_calls) == (1, cost, unpriced)


async def test_an_overspent_budget_stops_the_next_step(run):
    first, second = (reporting(USED, "gpt-6-luna", name) for name in ("first", "second"))
    team = Graph("pair", [first, second], budget=Budget(cost=1e-6)).edge(first, second)
    result = await run(team)
    assert (result.stop_reason, result.usage.model_calls) == ("budget_cost", 1)


async def test_what_a_failing_function_reported_still_counts(run):
    @node
    async def wrapper(ctx):
        ctx.report(USED)
        raise RuntimeError("The framework gave up.")

    result = await run(wrapper)
    assert (result.status, result.usage.tokens) == ("failed", USED.tokens)
