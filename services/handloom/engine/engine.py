"""This process's threads: each is folded once, and the recent ones are kept."""

import random
from collections.abc import Callable
from weakref import WeakValueDictionary

from cachetools import LRUCache
from nats.aio.msg import Msg

from handloom.bus.bus import Bus
from handloom.core.drafting import Draft
from handloom.engine.thread_log import ThreadLog, Writer
from handloom_contracts.facts import Erased
from handloom_contracts.subjects import EventSubject

# A folded thread takes about this much memory for each byte of its events.
_GROWTH = 6


class Engine:
    def __init__(self, bus: Bus, source: str, on_append: Callable[[Draft], None]) -> None:
        self.bus = bus
        bits = random.Random().getrandbits
        self._writer = Writer(bus, f"/{source}", lambda: f"{bits(128):032x}", on_append)
        self._in_use: WeakValueDictionary[str, ThreadLog] = WeakValueDictionary()
        room = bus.settings.cache_mb << 20
        # A thread that outgrows the cache still stays, or each step would read it all again.
        self._recent: LRUCache[str, ThreadLog] = LRUCache(
            room, lambda thread: min(2048 + thread.size * _GROWTH, room // 4)
        )

    def open(self, thread_id: str) -> ThreadLog:
        """The process's one copy of a thread. It may be behind the log."""
        if (thread := self._in_use.get(thread_id)) is None:
            thread = self._in_use[thread_id] = ThreadLog(thread_id, self._writer)
        return thread

    def keep(self, thread: ThreadLog) -> None:
        """Call after using a thread, when its size is known."""
        if thread.state.erased:
            self._recent.pop(thread.id, None)
        else:
            self._recent[thread.id] = thread

    async def forget(self, tombstone: Msg) -> None:
        """Drops an erased thread from the cache. Whoever still holds its copy finds it empty."""
        thread_id = EventSubject.parse(tombstone.subject).thread
        self._recent.pop(thread_id, None)
        if thread := self._in_use.get(thread_id):
            await thread.sync()
            self.keep(thread)


async def start_engine(bus: Bus, source: str, on_append: Callable[[Draft], None]) -> Engine:
    """`source` names this process in its events. The engine lasts as long as the bus."""
    engine = Engine(bus, source, on_append)
    await bus.nats.subscribe(bus.subjects.live(None, Erased.type), cb=engine.forget)
    return engine
