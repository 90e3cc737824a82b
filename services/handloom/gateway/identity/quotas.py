"""What one end user may ask of this replica."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from handloom.gateway.refusals import TooManyRequestsError
from handloom.settings import Settings

_WINDOW = 60


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self._most_runs, self._most_open = settings.user_runs, settings.user_streams
        self._starts: TTLCache[str, deque[float]] = TTLCache(math.inf, _WINDOW)
        self._open: Counter[str] = Counter()

    def count_run(self, user: str) -> None:
        starts, now = self._starts.get(user) or deque(maxlen=self._most_runs), time.monotonic()
        if len(starts) == self._most_runs and (wait := math.ceil(starts[0] + _WINDOW - now)) > 0:
            raise TooManyRequestsError(
                f"You can start {self._most_runs} runs a minute. Try again in {wait} s.", wait
            )
        starts.append(now)
        self._starts[user] = starts

    @contextmanager
    def open_request(self, user: str) -> Iterator[None]:
        if self._open[user] >= self._most_open:
            raise TooManyRequestsError(
                f"You have {self._most_open} streams or requests open. Close one first.", 1
            )
        self._open[user] += 1
        try:
            yield
        finally:
            self._open[user] -= 1
            if not self._open[user]:
                del self._open[user]
