"""`ctx.memory`: what an app remembers of one user, across threads."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, Protocol, TypeVar

from pydantic_core import from_json, to_json

from handloom.errors import UsageError
from handloom.redaction import redact_json, redact_known, redact_short
from handloom.user_code.search import score, terms_of
from handloom.user_code.values import is_finite, jsonable
from handloom_contracts.memory import MemoryEntry

T = TypeVar("T")
Change = Callable[[MemoryEntry | None], MemoryEntry | None]

LONGEST_KEY = 256
LARGEST_VALUE = 16 << 10
LONGEST_QUERY = 1000
_DEEPEST = 100


class Store(Protocol):
    async def get(self, key: str) -> MemoryEntry | None: ...

    async def entries(self) -> list[MemoryEntry]: ...

    async def write(
        self, key: str, change: Change, write_id: str, *, repeatable: bool
    ) -> MemoryEntry | None:
        """Gives the key's entry. An id counts once, unless `repeatable` and still the latest."""


class ScratchMemory:
    """A store that starts empty and is kept nowhere, for a replay."""

    def __init__(self) -> None:
        self._entries: dict[str, MemoryEntry | None] = {}
        self.was_read = False

    async def get(self, key: str) -> MemoryEntry | None:
        self.was_read = True
        return deepcopy(self._entries.get(key))

    async def entries(self) -> list[MemoryEntry]:
        self.was_read = True
        return deepcopy([entry for entry in self._entries.values() if entry])

    async def write(
        self, key: str, change: Change, write_id: str, *, repeatable: bool
    ) -> MemoryEntry | None:
        self.was_read = self.was_read or not repeatable
        entry = self._entries[key] = change(self._entries.get(key))
        return deepcopy(entry)


class Memory:
    """Each method must be awaited. A plain function uses the same ones on `sync`."""

    def __init__(
        self,
        store: Callable[[], Store] | None = None,
        scope: str | None = None,
        writes: Counter[str] | None = None,
    ) -> None:
        """`scope` is the same each time that this code runs, and `writes` counts this time's."""
        self._open, self._scope, self._writes = store, scope, writes
        self._loop = asyncio.get_running_loop() if store else None

    @property
    def sync(self) -> "SyncMemory":
        return SyncMemory(self)

    def get(self, key: str, default: Any = None) -> Coroutine[Any, Any, Any]:
        """The key's value, or `default`."""
        store, key = self._store(), _checked_key(key)

        async def read() -> Any:
            return entry.value if (entry := await store.get(key)) else default

        return read()

    def put(self, key: str, value: Any) -> Coroutine[Any, Any, Any]:
        """Stores any value that JSON can hold, in place of the key's last one."""
        entry = _entry(_checked_key(key), value)
        return self._write(key, lambda _: entry, repeatable=True)

    def update(
        self, key: str, change: Callable[[Any], Any], default: Any = None
    ) -> Coroutine[Any, Any, Any]:
        """Stores and gives `change(value)`. If another write comes between, it is called again."""

        def changed(old: MemoryEntry | None) -> MemoryEntry:
            return _entry(key, change(deepcopy(old.value if old else default)))

        return self._write(key, changed, repeatable=False)

    def delete(self, key: str) -> Coroutine[Any, Any, Any]:
        """Removes the entry, if there is one, and overwrites it on disk."""
        return self._write(key, lambda _: None, repeatable=True)

    def search(self, query: str = "", limit: int = 10) -> Coroutine[Any, Any, list[MemoryEntry]]:
        """The entries that have words of the query, best first. With no query, the newest."""
        store = self._store()
        if not isinstance(query, str) or len(query) > LONGEST_QUERY:
            raise UsageError(f"A query must be text of at most {LONGEST_QUERY:,} characters.")
        if not isinstance(limit, int) or limit < 1:
            raise UsageError("A search's limit must be a whole number, from 1 up.")

        async def find() -> list[MemoryEntry]:
            return (await asyncio.to_thread(_ranked, await store.entries(), query))[:limit]

        return find()

    def _write(self, key: str, change: Change, *, repeatable: bool) -> Coroutine[Any, Any, Any]:
        store, key = self._store(), _checked_key(key)
        if self._scope is None or self._writes is None:
            write_id = secrets.token_hex(16)
        else:
            self._writes[key] += 1
            write_id = f"{self._scope} {self._writes[key]} {key}"

        async def write() -> Any:
            entry = await store.write(key, change, write_id, repeatable=repeatable)
            return entry.value if entry else None

        return write()

    def _store(self) -> Store:
        if not self._open:
            raise UsageError("This run has no user, so it has no memory. Start it with a `user`.")
        # A plain function cannot await, so its write would otherwise be lost in silence.
        if _running_loop() is not self._loop:
            raise UsageError("In a plain function use `ctx.memory.sync`, or make it `async def`.")
        return self._open()


class SyncMemory:
    """`Memory` for a plain function, which runs in a thread and so may block."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def get(self, key: str, default: Any = None) -> Any:
        return self._wait(lambda: self._memory.get(key, default))

    def put(self, key: str, value: Any) -> None:
        self._wait(lambda: self._memory.put(key, value))

    def update(self, key: str, change: Callable[[Any], Any], default: Any = None) -> Any:
        return self._wait(lambda: self._memory.update(key, change, default))

    def delete(self, key: str) -> None:
        self._wait(lambda: self._memory.delete(key))

    def search(self, query: str = "", limit: int = 10) -> list[MemoryEntry]:
        return self._wait(lambda: self._memory.search(query, limit))

    def _wait(self, begin: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async def work() -> T:
            return await begin()

        if not (loop := self._memory._loop):
            return asyncio.run(begin())  # It has no store, so `begin` refuses.
        if _running_loop() is loop:
            raise UsageError("In an `async def`, await `ctx.memory` itself, without `.sync`.")
        return asyncio.run_coroutine_threadsafe(work(), loop).result()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _checked_key(key: str) -> str:
    if not isinstance(key, str) or not 0 < len(key) <= LONGEST_KEY:
        raise UsageError(f"A memory key must be text of 1 to {LONGEST_KEY} characters.")
    if key.encode(errors="replace").decode() != key or redact_short(redact_known(key)) != key:
        raise UsageError("A memory key must be valid Unicode, and hold no secret.")
    return key


def _entry(key: str, value: Any) -> MemoryEntry:
    text = to_json(jsonable(value))
    if len(text) > LARGEST_VALUE:
        raise UsageError(
            f"A value of {len(text):,} bytes is over memory's limit of {LARGEST_VALUE >> 10} KiB. "
            "Shorten it, or split it over several keys."
        )
    if not is_finite(value):
        raise UsageError("JSON cannot hold NaN or infinity. Give None, or text.")
    try:
        # The parser reads 200 levels, and an event must always read back.
        from_json(b"[" * _DEEPEST + text + b"]" * _DEEPEST)
    except ValueError:
        raise UsageError(f"A value is nested over {_DEEPEST} deep. Flatten it.") from None
    cleaned = redact_short(from_json(redact_json(text.decode())))
    return MemoryEntry(key=key, value=cleaned, thread_id=None, time=datetime.now(UTC))


def _ranked(entries: list[MemoryEntry], query: str) -> list[MemoryEntry]:
    entries = sorted(entries, key=lambda entry: entry.time, reverse=True)
    if not (terms := terms_of(query)):
        return entries
    scores = {e.key: score(terms, " ".join((e.key, *_texts(e.value)))) for e in entries}
    return sorted((e for e in entries if scores[e.key]), key=lambda e: -scores[e.key])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
