"""Large values, in a NATS object store that any client can read.

Objects are written here and not by nats-py, whose chunks have random subjects. These carry their
thread's token, so that erasing a thread also finds an upload that was cut off.
"""

import asyncio
import secrets
from base64 import b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Sequence
from hashlib import sha256
from operator import is_
from typing import Any, TypeVar
from urllib.parse import unquote

from cachetools import LRUCache
from pydantic_core import from_json, to_json

from handloom.bus.jetstream import EXPECTED, JetStream
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom.errors import NotFoundError
from handloom.series import Series
from handloom_contracts.messages import Message
from handloom_contracts.subjects import Subjects, token
from handloom_contracts.values import Blob, Bulky

B = TypeVar("B", bound=Bulky)

_CHUNK = 512 << 10
_USUAL_INLINE = 2048


class Blobs:
    def __init__(self, js: JetStream, subjects: Subjects, megabytes: int) -> None:
        self._js = js
        self.bucket = subjects.store("blobs")
        self.stream = f"OBJ_{self.bucket}"
        room = megabytes << 20
        self._cache: LRUCache[tuple[str, str], tuple[int, Any]] = LRUCache(
            room, lambda entry: min(entry[0], room // 4)
        )
        """A size with either the task that fetches a blob, or a list and its loaded values."""

    @property
    def largest_message(self) -> int:
        """The bytes that one message may have on this server. What is larger must be a blob."""
        return self._js.largest_message

    def chunks(self, thread: str) -> str:
        """The subjects of all of a thread's chunks: `<thread>.<digest>.<upload>`."""
        return f"$O.{self.bucket}.C.{token(thread)}.*.*"

    def meta(self, thread: str, digest: str) -> str:
        name = f"{token(thread)}/{digest}"
        return f"$O.{self.bucket}.M.{urlsafe_b64encode(name.encode()).decode()}"

    async def put(self, thread: str, body: bytes) -> str:
        """Gives the digest."""
        digest = sha256(body)
        meta = self.meta(thread, digest.hexdigest())
        if await self._js.last(self.stream, meta):
            return digest.hexdigest()
        upload = f"{token(thread)}.{digest.hexdigest()}.{secrets.token_hex(6)}"
        size = min(_CHUNK, self.largest_message)
        starts, last = range(0, len(body), size), 0
        for start in starts:
            chunk = body[start : start + size]
            last = await self._add_chunk(f"$O.{self.bucket}.C.{upload}", chunk, last)
        info = {
            "name": f"{token(thread)}/{digest.hexdigest()}",
            "bucket": self.bucket,
            "nuid": upload,
            "size": len(body),
            "chunks": len(starts),
            "digest": f"SHA-256={urlsafe_b64encode(digest.digest()).decode()}",
            "options": {"max_chunk_size": size},
        }
        await self._js.publish(meta, to_json(info), {"Nats-Rollup": "sub"})
        return digest.hexdigest()

    async def _add_chunk(self, subject: str, chunk: bytes, after: int) -> int:
        """Stores it once, however long an outage. NATS forgets a message id in two minutes."""
        while True:
            with tolerating(*LOST_RACE):
                return await self._js.publish(subject, chunk, {EXPECTED: str(after)})
            # Nobody else writes this subject, so the guard lost to an earlier try of this call.
            if not (last := await self._js.last(self.stream, subject)):
                if after:
                    return 0  # Its thread is being erased, and will refuse the event.
            elif last["seq"] != after:
                return int(last["seq"])
            await asyncio.sleep(0.01)

    async def get(self, thread: str, digest: str) -> bytes:
        # A replica that lags may not have the last chunk yet, so the second read asks the leader.
        for scan in (self._js.scan, self._js.scan_all):
            if not (meta := await self._js.last(self.stream, self.meta(thread, digest))):
                break
            subject = f"$O.{self.bucket}.C.{from_json(b64decode(meta['data']))['nuid']}"
            body = b"".join([chunk.body async for chunk in scan(self.stream, subject)])
            if sha256(body).hexdigest() == digest:
                return body
        raise NotFoundError(f"A large value of thread {thread!r} is gone. Was the thread erased?")

    async def stash(self, thread: str, value: B, mentions: Sequence[str] = ()) -> B:
        """Stores the value's bulk, and gives what stays in the event."""
        body = value.model_dump_json(include=set(value.bulk), exclude_defaults=True).encode()
        digest = await self.put(thread, body)
        return value.stub(Blob(digest=digest, size=len(body), mentions=tuple(mentions)))

    async def load(self, thread: str, value: B) -> B:
        """The value with its bulk in place."""
        if not (blob := value.blob):
            return value
        key = thread, blob.digest
        if not (entry := self._cache.get(key)):
            entry = self._cache[key] = blob.size, asyncio.create_task(self._fetch(*key, value))
        try:
            whole = await asyncio.shield(entry[1])
        except Exception:
            self._cache.pop(key, None)
            raise
        return _part_of(whole, value)

    async def load_all(self, thread: str, name: str, values: Sequence[B]) -> Sequence[B]:
        """A list that only grows, such as a conversation. Only what it has gained is loaded.

        It is cached whole. Taken one by one, a list larger than the cache would push out each
        value just before it was needed again.
        """
        key, nothing = (thread, f"list {name}"), (0, ((), Series[B]()))
        size, (known, loaded) = self._cache.get(key, nothing)
        if len(known) > len(values) or not all(map(is_, known, values)):
            size, (known, loaded) = nothing
        gained = values[len(known) :]
        whole: Series[B] = loaded.plus([await self.load(thread, value) for value in gained])
        size += sum(value.blob.size if value.blob else _USUAL_INLINE for value in gained)
        self._cache[key] = size, (values, whole)
        return whole

    async def names(self) -> AsyncIterator[tuple[str, str]]:
        """The thread and digest of every object."""
        async for meta in self._js.scan_all(self.stream, f"$O.{self.bucket}.M.>"):
            thread, _, digest = from_json(meta.body)["name"].partition("/")
            yield unquote(thread), digest

    def forget(self, thread: str) -> None:
        for key in [key for key in self._cache if key[0] == thread]:
            del self._cache[key]

    async def _fetch(self, thread: str, digest: str, value: B) -> B:
        """Validated once, as every task of a fan-out may load the same state."""
        return _whole(value, from_json(await self.get(thread, digest)))


def filled(value: B, bulk: dict[str, Any]) -> B:
    """The value, given the content of its blob."""
    if value.blob and value.blob.item is not None:
        return _part_of(Message.model_construct(role="user", data=bulk["data"]), value)
    return _whole(value, bulk)


def _whole(value: B, bulk: dict[str, Any]) -> B:
    return value.model_validate(dict(value) | bulk | {"blob": None})


def _part_of(whole: Bulky, value: B) -> B:
    """The value, with the bulk of another that has the same blob."""
    if isinstance(whole, Message) and value.blob and value.blob.item is not None:
        whole = whole.item(value.blob.item)
    bulk = {name: getattr(whole, name) for name in value.bulk}
    return value.model_copy(update=bulk | {"blob": None})
