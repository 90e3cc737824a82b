"""What a call costs, from the model's own `price` or the list that genai-prices ships."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from handloom.models.endpoint import address
from handloom.models.response.reply import TARIFF_KEYS, Charge
from handloom.models.settings import ModelSettings, Price
from handloom.models.text import to_text

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice


def cost(model: ModelSettings, charges: list[Charge], tariff: Mapping[str, str]) -> float | None:
    """US dollars, or None if any of the charges has no price."""
    total, now = 0.0, datetime.now(UTC)
    for usage, hour_cache_tokens, web_searches, name in charges:
        rates = _rates(model, now, tariff, name) or _rates(model, now, tariff)
        if rates is None:
            return None
        # Some servers report more cached tokens than input.
        read = min(usage.cache_read_tokens, usage.input_tokens)
        written = min(usage.cache_write_tokens, usage.input_tokens - read)
        total += _total(
            rates,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(hour_cache_tokens, written),
            **({"web_searches": web_searches} if web_searches else {}),
        )
    return total


def highest_cost(model: ModelSettings, input_tokens: int) -> float | None:
    """The most that a call can cost today or tomorrow, however the cache treats its input."""
    return _highest_cost(model, input_tokens, datetime.now(UTC).date())


@lru_cache(maxsize=4096)
def _highest_cost(model: ModelSettings, tokens: int, today: date) -> float | None:
    uses: list[dict[str, int]] = [{}, {"cache_read_tokens": tokens}, {"cache_write_tokens": tokens}]
    if '"1h"' in to_text(model.body):
        uses.append({"cache_write_tokens": tokens, "cache_write_1h_tokens": tokens})
    totals = [
        _total(rates, input_tokens=tokens, output_tokens=model.output_limit, **use)
        for rates in _coming_rates(model, today)
        for use in uses
    ]
    return max(totals, default=None)


@lru_cache(maxsize=256)
def _coming_rates(model: ModelSettings, today: date) -> list["ModelPrice"]:
    """Prices can depend on the hour, and change on a set date."""
    midnight = datetime.combine(today, time(), UTC)
    found: list[ModelPrice] = []
    for hour in range(48):
        rates = _rates(model, midnight + timedelta(hours=hour), {})
        if rates is not None and rates not in found:
            found.append(rates)
    return found


def _total(rates: "ModelPrice", **tokens: int) -> float:
    import genai_prices

    return float(rates.calc_price(genai_prices.Usage(**tokens))["total_price"])


def _rates(
    model: ModelSettings, when: datetime, tariff: Mapping[str, str], name: str | None = None
) -> "ModelPrice | None":
    """What the provider says that it used, in `tariff`, counts before what was asked of it."""
    if model.price is not None:
        return _own_rates(model.price)
    listing = find_listing(model, name)
    asked = {key: model.body[key] for key in TARIFF_KEYS if model.body.get(key)}
    return listing.get_prices(when, asked | dict(tariff)) if listing else None


@lru_cache(maxsize=256)
def _own_rates(price: Price) -> "ModelPrice":
    from genai_prices.types import ModelPrice

    rates = vars(price).items()
    return ModelPrice(**{f"{k}_mtok": Decimal(str(v)) for k, v in rates if v is not None})


def find_listing(model: ModelSettings, name: str | None = None) -> "ModelInfo | None":
    return _look_up(name or model.name, address(model), model.served_by.price_list)


@lru_cache(maxsize=1024)
def _look_up(name: str, url: str, price_list: str | None) -> "ModelInfo | None":
    """A host that the list knows has its own prices. Any other is taken for a proxy."""
    from genai_prices.data_snapshot import get_snapshot

    for provider_id, api_url in (None, url), (price_list, None):
        if provider_id or api_url:
            with suppress(LookupError):
                return get_snapshot().find_provider_model(name, None, provider_id, api_url)[1]
    return None


def load() -> None:
    """Reads the price list, which takes a quarter of a second."""
    import genai_prices

    genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "gpt-4o", provider_id="openai")
