"""JetStream's calls: nats-py's own where they serve, and those that it lacks."""

import asyncio
import re
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from nats.aio.msg import Msg
from pydantic_core import to_json

from handloom.bus.jetstream.channel import (
    Channel,
    NoAnswerError,
    OutageError,
    RefusedError,
    tolerating,
)
from handloom.bus.jetstream.clock import Clock
from handloom.bus.nats_internals import HardyClient, Manager
from handloom.errors import UsageError

EXPECTED = "Nats-Expected-Last-Subject-Sequence"
PAGE, PAGE_BYTES = 1000, 8 << 20
_PAGES_AT_ONCE = 128
"""More would queue on the server until they timed out, and their retries would keep it busy."""
_NO_MESSAGE = 10037
_TOO_MANY_CONSUMERS, _TOO_MANY_PENDING = 10026, 10121
_ROOM_FOR_HEADERS = 4 << 10
_MANAGED_PAYLOAD = 512 << 10


class Stored(NamedTuple):
    sequence: int
    subject: str
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class JetStream(Channel):
    def __init__(self, nats: HardyClient, patience: float | None, domain: str = "") -> None:
        super().__init__(nats, patience)
        self._domain, self.prefix = domain, f"$JS.{domain}.API" if domain else "$JS.API"
        self.clock, self.manager = Clock(), Manager(nats, self.prefix, self._call)
        self.unsafe = ""
        """Why the streams would lose data, if they would. Nothing is then written."""
        self._paging = asyncio.Semaphore(_PAGES_AT_ONCE)

    @property
    def largest_message(self) -> int:
        """The bytes that a stored message's body may have."""
        if not self._domain:
            return self.nats.max_payload - _ROOM_FOR_HEADERS
        # The limit beyond a leaf node is not known here, and a stream's leader answers in base64.
        return min(self.nats.max_payload, _MANAGED_PAYLOAD) * 3 // 4 - 2 * _ROOM_FOR_HEADERS

    def check_size(self, body: bytes) -> None:
        """The server would hang up on a message over its limit, and nats-py counts no headers."""
        if len(body) > self.largest_message:
            raise UsageError(
                f"A message of {len(body) >> 10} KiB is over the {self.largest_message >> 10} KiB "
                "that this NATS server takes. Make it smaller, or raise max_payload."
            )

    async def api(self, call: str, payload: Any = None) -> dict[str, Any]:
        """For what `manager` cannot ask, or would drop from the answer."""
        body = b"" if payload is None else to_json(payload)
        return await self._call(f"{self.prefix}.{call}", body)

    async def _call(self, subject: str, body: bytes) -> dict[str, Any]:
        return await self.persist(lambda: self.clock.observe(self.request(subject, body)))

    async def publish(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None
    ) -> int:
        """The stream sequence. After an outage the message is sent again, so it may be twice."""
        self.check_size(body)
        return await self.persist(lambda: self.write(subject, body, headers))

    async def write(self, subject: str, body: bytes, headers: dict[str, str] | None) -> int:
        """One try at storing a message. Gives its sequence."""
        if self.unsafe:
            raise UsageError(self.unsafe)
        try:
            return int((await self.request(subject, body, headers))["seq"])
        except NoAnswerError:
            # NATS reports a failed disk only in its own log, so see whether all else is well.
            query = to_json({"subject": subject})
            found = (await self.request(f"{self.prefix}.STREAM.LIST", query))["streams"]
            # A replicated stream may only be electing a leader.
            if not found or found[0]["config"]["num_replicas"] > 1:
                raise
            self.stopped_since = self.stopped_since or time.time()
            raise OutageError(
                "it answers reads and confirms no writes, as it does once its disk has been full: "
                "make room on that disk, and restart nats-server"
            ) from None

    async def last(self, stream: str, subject: str) -> dict[str, Any] | None:
        """Asks the stream's leader, which has every acknowledged write."""
        return await self.get(stream, {"last_by_subj": subject})

    async def next(self, stream: str, subject: str, after: int) -> Stored | None:
        """The first message past a sequence, also from the leader."""
        found = await self.get(stream, {"seq": after + 1, "next_by_subj": subject})
        if not found:
            return None
        return Stored(found["seq"], found["subject"], b64decode(found.get("data", "")))

    async def get(self, stream: str, query: dict[str, Any]) -> dict[str, Any] | None:
        with tolerating(_NO_MESSAGE):
            return dict((await self.api(f"STREAM.MSG.GET.{stream}", query))["message"])
        return None

    async def delete(self, stream: str, sequence: int) -> None:
        """Overwrites the message on disk, if it is still there."""
        try:
            await self.manager.delete_msg(stream, sequence)
        except RefusedError:
            # One code covers both a message that is gone already and a delete that is denied.
            if await self.get(stream, {"seq": sequence}):
                raise

    async def put_consumer(
        self, stream: str, config: dict[str, Any], *, new: bool = False
    ) -> dict[str, Any]:
        """Creates or updates it within the server's limits, and gives the settings that it got.

        With `new`, one that exists with other settings is refused.
        """
        name = config["durable_name"]
        request = {"stream_name": stream, "config": config} | ({"action": "create"} if new else {})
        try:
            return dict((await self.api(f"CONSUMER.CREATE.{stream}.{name}", request))["config"])
        except RefusedError as error:
            if error.code == _TOO_MANY_CONSUMERS:
                raise UsageError(
                    f"NATS has no room for consumer {name} of {stream}. Raise max_consumers: each "
                    "node of each live release and each lane of a subscription needs one, each "
                    "app two, and the workers two more."
                ) from None
            # The limit may be the server's, the account's or the stream's. Only this error tells.
            limit = re.search(r"\d+$", error.description)
            most = int(limit[0]) if limit and error.code == _TOO_MANY_PENDING else 0
            if not 0 < most < config["max_ack_pending"]:
                raise
        return await self.put_consumer(stream, config | {"max_ack_pending": most}, new=new)

    async def scan(self, stream: str, subject: str, after: int = 0) -> AsyncIterator[Stored]:
        """Reads with no consumer. A replica that lags may answer, so the end can be early."""
        more = True
        while more:
            page, more = await self.page(stream, subject, after)
            for stored in page:
                after = stored.sequence
                yield stored

    async def scan_all(self, stream: str, subject: str) -> AsyncIterator[Stored]:
        """Like `scan`, but it ends only where the leader does."""
        after = 0
        while first := await self.next(stream, subject, after):
            after = first.sequence
            yield first
            async for stored in self.scan(stream, subject, after):
                after = stored.sequence
                yield stored

    async def page(
        self, stream: str, subject: str, after: int, most: int = PAGE, most_bytes: int = PAGE_BYTES
    ) -> tuple[list[Stored], bool]:
        """The next messages, and whether more follow."""
        query = {"seq": after + 1, "next_by_subj": subject, "batch": min(most, PAGE)}
        body = to_json(query | {"max_bytes": most_bytes})
        return await self.persist(lambda: self._page(f"{self.prefix}.DIRECT.GET.{stream}", body))

    async def _page(self, subject: str, query: bytes) -> tuple[list[Stored], bool]:
        async with self._paging:
            *messages, end = await self._exchange(subject, query, many=True)
        page: list[Stored] = []
        for message in messages:
            headers = message.headers or {}
            if page and int(headers["Nats-Last-Sequence"]) != page[-1].sequence:
                raise OutageError("a reply was lost")
            page.append(copy_in(message))
        _check_status(end)
        return page, bool(page) and (end.headers or {}).get("Nats-Num-Pending", "0") != "0"

    async def peek(self, stream: str, query: dict[str, Any]) -> Stored | None:
        """One message, from any replica."""
        return await self.persist(lambda: self._peek(stream, to_json(query)))

    async def _peek(self, stream: str, query: bytes) -> Stored | None:
        [message] = await self._exchange(f"{self.prefix}.DIRECT.GET.{stream}", query)
        if "Nats-Sequence" in (message.headers or ()):
            return copy_in(message)
        _check_status(message)
        return None


def copy_in(message: Msg) -> Stored:
    """What a direct get's reply, or a message on a live subject, is a copy of."""
    headers = message.headers or {}
    return Stored(int(headers["Nats-Sequence"]), headers["Nats-Subject"], message.data, headers)


def _check_status(end: Msg) -> None:
    if (status := (end.headers or {})["Status"]) not in ("204", "404"):
        raise OutageError(f"status {status}")
