"""The bounded cache of folded threads."""

import random
from collections.abc import Callable
from weakref import WeakValueDictionary

from cachetools import LRUCache

from handloom.bus.erasing import Eraser
from handloom.bus.log import Log
from handloom.bus.thread_log import ThreadLog, Writer
from handloom.bus.timers import Timers
from handloom.core.drafting import Draft

# A folded thread takes about this much memory for each byte of its events.
_GROWTH = 6


class Threads:
    def __init__(
        self,
        log: Log,
        timers: Timers,
        eraser: Eraser,
        source: str,
        on_append: Callable[[Draft], None],
        megabytes: int,
    ) -> None:
        bits = random.Random().getrandbits
        self._writer = Writer(log, timers, eraser, source, lambda: f"{bits(128):032x}", on_append)
        self._in_use: WeakValueDictionary[str, ThreadLog] = WeakValueDictionary()
        room = megabytes << 20
        # A thread that outgrows the cache still stays, or each step would read it all again.
        self._recent: LRUCache[str, ThreadLog] = LRUCache(
            room, lambda thread: min(2048 + thread.size * _GROWTH, room // 4)
        )

    def open(self, thread_id: str) -> ThreadLog:
        """The process's one copy of a thread. It may be behind the log."""
        if (thread := self._in_use.get(thread_id)) is None:
            thread = self._in_use[thread_id] = ThreadLog(thread_id, self._writer)
        return thread

    async def forget(self, thread_id: str) -> None:
        """Drops an erased thread. Whoever still holds its copy finds that empty."""
        self._recent.pop(thread_id, None)
        if thread := self._in_use.get(thread_id):
            await thread.sync()
            self.keep(thread)

    def keep(self, thread: ThreadLog) -> None:
        """Call after using a thread, when its size is known."""
        if thread.state.erased:
            self._recent.pop(thread.id, None)
        else:
            self._recent[thread.id] = thread
