"""Finds the step that kills its workers, by running the suspects in ever smaller groups.

Each death clears the suspects that were not in the running group. Other steps never wait for this.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_GROUP_SIZES = (math.inf, 128, 8)
"""By the number of a step's recorded tries that died. After these, it runs with no other.

`attempt.TRIES_IN_GROUPS` counts the groups of limited size.
"""


@dataclass(eq=False)
class _Suspect:
    group_size: float
    cleared_at: float


class Quarantine:
    def __init__(self, seconds_to_clear: float) -> None:
        """A member of a group that survives this long no longer keeps other suspects out."""
        self._seconds = seconds_to_clear
        self._running: set[_Suspect] = set()

    def has_room(self, deaths: int) -> bool:
        now = time.monotonic()
        sizes = [each.group_size for each in self._running if each.cleared_at > now]
        return len(sizes) < min([_group_size(deaths), *sizes])

    @contextmanager
    def running(self, deaths: int) -> Iterator[None]:
        size = _group_size(deaths)
        suspect = _Suspect(size, time.monotonic() + self._seconds if size > 1 else math.inf)
        self._running.add(suspect)
        try:
            yield
        finally:
            self._running.remove(suspect)


def _group_size(deaths: int) -> float:
    return _GROUP_SIZES[deaths] if deaths < len(_GROUP_SIZES) else 1
