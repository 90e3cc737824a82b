"""A model's settings, as plain data. `Model` checks them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handloom.errors import UsageError
from handloom.models.providers import Provider


@dataclass(frozen=True)
class Price:
    """US dollars a million tokens. Cached tokens cost `input` unless priced apart."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        rates = (self.input, self.output, self.cache_read or 0, self.cache_write or 0)
        if not all(isinstance(rate, int | float) and 0 <= rate < math.inf for rate in rates):
            raise UsageError(f"{self} is not valid. Give each rate as a number, 0 or more.")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ModelSettings:
    name: str
    """Without its prefix."""
    served_by: Provider
    base_url: str | None
    api_key_env: str | None
    """The name of the variable that holds the key."""
    reasoning_effort: str | None
    output_limit: int
    """Tokens, reasoning included. Sent with every call."""
    timeout: float
    """Seconds for one whole attempt."""
    stream: bool
    headers: Mapping[str, str]
    body: Mapping[str, Any]
    """Merged into every request, in the API's own field names."""
    client: Any
    """The user's own async SDK client, as for Azure, Bedrock or Vertex."""
    context_window: int | None
    price: Price | None
