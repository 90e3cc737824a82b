"""What a call costs, from the model's own `price` or the list that genai-prices ships."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Price:
    """US dollars a million tokens. Cached tokens cost `input` unless priced apart."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
