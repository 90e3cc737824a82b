"""Counts mean the same everywhere, and an unknown price is not a price of nothing."""

import genai_prices
import pytest

from handloom.errors import UsageError
from handloom.models import Model, Price, bound, complete, estimate_tokens
from handloom.testing import Say
from tests.models.common import (
    CLAUDE,
    GEMINI,
    GPT,
    PDF,
    on_every_api,
    prompt,
    served,
    streamed_or_not,
    user,
)

SAY = Say("Hi", input_tokens=1000, cached_tokens=600, output_tokens=300, reasoning_tokens=200)


@on_every_api
@streamed_or_not
async def test_counts_and_an_own_price(provider, name, stream):
    provider.script = {"adder": SAY}
    model = Model(name, stream=stream, price=Price(input=2, output=10, cache_read=0.5))

    usage = (await complete(model, prompt())).usage

    assert dict(usage) == {
        "model_calls": 1,
        "input_tokens": 1000,
        "output_tokens": 300,
        "cache_read_tokens": 600,
        "cache_write_tokens": 0,
        "reasoning_tokens": 200,
        "cost": pytest.approx((400 * 2 + 600 * 0.5 + 300 * 10) / 1e6),
        "unpriced_calls": 0,
    }


@pytest.mark.parametrize("name", [GPT, CLAUDE, GEMINI])
async def test_listed_prices(provider, name):
    provider.script = {"adder": SAY}
    counts = genai_prices.Usage(input_tokens=1000, cache_read_tokens=600, output_tokens=300)

    usage = (await complete(Model(name), prompt())).usage

    assert usage.cost == pytest.approx(float(genai_prices.calc_price(counts, name).total_price))
    assert usage.cost > 0


async def test_cache_writes_cost_more_and_more_again_for_an_hour(canned):
    async def cost(**counts):
        canned.answer({"stop_reason": "end_turn", "content": [], "usage": counts})
        return (await complete(served(canned, CLAUDE), prompt())).usage.cost

    plain = await cost(input_tokens=1000)
    written = {"cache_creation_input_tokens": 1000}

    assert await cost(**written) == pytest.approx(1.25 * plain)
    hour = {"ephemeral_1h_input_tokens": 1000}
    assert await cost(**written, cache_creation=hour) == pytest.approx(2 * plain)


@pytest.mark.parametrize(("price", "unpriced"), [(None, 1), (Price(input=0, output=0), 0)])
async def test_unpriced_is_not_free(provider, price, unpriced):
    model = served(provider, "llama", price=price)

    usage = (await complete(model, prompt())).usage

    assert (usage.cost, usage.unpriced_calls, model.priced) == (0, unpriced, not unpriced)
    assert bound(model, prompt()).unpriced_calls == unpriced


def test_a_price_must_be_a_number():
    with pytest.raises(UsageError, match="0 or more"):
        Price(input=-1, output=1)


@on_every_api
async def test_the_bound_covers_the_dearest_call(provider, name):
    model, asked = Model(name, max_output_tokens=100), prompt(user("語" * 500))
    most = bound(model, asked)
    tokens = most.input_tokens
    provider.script = {"adder": Say("Hi", cache_write_tokens=tokens, output_tokens=100)}

    usage = (await complete(model, asked)).usage

    assert 1500 <= usage.input_tokens == tokens < 5000
    assert 0 < usage.cost <= most.cost


def test_only_the_window_bounds_a_pdf():
    model = Model(GPT, context_window=64_000)

    assert bound(model, prompt(user(media=(PDF,)))).input_tokens >= model.window == 64_000


def test_the_estimate_is_near_for_prose():
    assert 1000 <= estimate_tokens(prompt(user("The cat sat down. " * 200))) <= 1200
