"""The JetStream calls that nats-py lacks, and patience with a server that is away."""

import asyncio
import itertools
import logging
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError, OutboundBufferLimitError
from pydantic_core import from_json, to_json

from handloom.errors import HandloomError, UnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")

EXPECTED = "Nats-Expected-Last-Subject-Sequence"
PAGE = 1000
_TIMEOUT = 3.0
_WARN_EVERY = 30.0
_PAGE_BYTES = 8 << 20
_PAGES_AT_ONCE = 128
"""More would queue on the server until they timed out, and their retries would keep it busy."""
_FULL = {10002, 10023, 10047, 10077}
# A batch that was cut by a change of leader, or one too many open at once.
_BATCH_LOST = {10176, 10210}
_NO_MESSAGE = 10037


class OutageError(Exception):
    """No answer, or one that says to try again."""


class RefusedError(HandloomError):
    """The server understood, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"NATS refused a request: {description} ({code}).")
        self.code = code
        # The expected sequence was stale, or another write to the subject was in flight.
        self.lost_race = code in (10071, 10164)


class Stored(NamedTuple):
    sequence: int
    subject: str
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class JetStream:
    """`patience` is how many seconds of outage a call sits out. None is for ever."""

    def __init__(self, nats: Client, patience: float | None) -> None:
        self.nats, self.patience = nats, patience
        self._inbox = nats.new_inbox()
        self._paging = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._numbers = itertools.count()
        self._next_warning = 0.0
        self._waiting: dict[str, tuple[asyncio.Future[list[Msg]], list[Msg], bool]] = {}

    async def listen(self) -> None:
        await self.nats.subscribe(f"{self._inbox}.*", cb=self._receive)

    async def api(self, call: str, payload: Any = None) -> dict[str, Any]:
        body = b"" if payload is None else to_json(payload)
        return await self.persist(lambda: self.request(f"$JS.API.{call}", body))

    async def publish(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None
    ) -> int:
        """The stream sequence. After an outage the message is sent again, so it may be twice."""
        return int((await self.persist(lambda: self.request(subject, body, headers)))["seq"])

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
        try:
            reply = await self.api(f"STREAM.MSG.GET.{stream}", query)
        except RefusedError as error:
            if error.code != _NO_MESSAGE:
                raise
            return None
        message: dict[str, Any] = reply["message"]
        return message

    async def delete(self, stream: str, sequence: int) -> None:
        """Overwrites the message on disk, if it is still there."""
        try:
            await self.api(f"STREAM.MSG.DELETE.{stream}", {"seq": sequence})
        except RefusedError:
            # One code covers both a message that is gone already and a delete that is denied.
            if await self.get(stream, {"seq": sequence}):
                raise

    async def put_consumer(self, stream: str, config: dict[str, Any], *, new: bool = False) -> None:
        """Creates or updates it. With `new`, one that exists with other settings is refused."""
        request = {"stream_name": stream, "config": config} | ({"action": "create"} if new else {})
        await self.api(f"CONSUMER.CREATE.{stream}.{config['durable_name']}", request)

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
        self, stream: str, subject: str, after: int, most: int = PAGE
    ) -> tuple[list[Stored], bool]:
        """The next messages, and whether more follow."""
        query = {"seq": after + 1, "next_by_subj": subject, "batch": min(most, PAGE)}
        body = to_json(query | {"max_bytes": _PAGE_BYTES})
        return await self.persist(lambda: self._page(stream, body))

    async def _page(self, stream: str, query: bytes) -> tuple[list[Stored], bool]:
        async with self._paging:
            *messages, end = await self._exchange(f"$JS.API.DIRECT.GET.{stream}", query, None, True)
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
        [message] = await self._exchange(f"$JS.API.DIRECT.GET.{stream}", query, None, False)
        if "Nats-Sequence" in (message.headers or ()):
            return copy_in(message)
        _check_status(message)
        return None

    async def request(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        """One try."""
        [message] = await self._exchange(subject, body, headers, False)
        if not message.data:
            raise OutageError("JetStream is not answering. Is it enabled?")
        reply: dict[str, Any] = from_json(message.data)
        if not (error := reply.get("error")):
            return reply
        code, description = error.get("err_code", 0), error.get("description", "")
        if code in _FULL and self.patience is not None:
            raise UnavailableError(
                f"The NATS store is full ({description}). Nothing stored is lost. Give it more "
                "room, or erase threads, and try again."
            )
        if error["code"] in (429, 503) or code in _FULL or code in _BATCH_LOST:
            raise OutageError(description)
        raise RefusedError(code, description)

    async def persist(self, action: Callable[[], Awaitable[T]]) -> T:
        began, delay = time.monotonic(), 0.02
        while True:
            try:
                return await action()
            except ConnectionClosedError:
                raise UnavailableError("The connection to NATS is closed. Connect again.") from None
            except (OutageError, OutboundBufferLimitError) as error:
                if self.patience is not None and time.monotonic() - began > self.patience:
                    raise UnavailableError(
                        f"NATS has been unavailable for {self.patience:g} s ({error}). Try again."
                    ) from None
                # Thousands of calls may be waiting for the same thing.
                if delay > 0.3 and time.monotonic() > self._next_warning:
                    self._next_warning = time.monotonic() + _WARN_EVERY
                    logger.warning("NATS is unavailable (%s). Trying until it is back.", error)
            await asyncio.sleep(delay)
            delay = min(delay * 2, 0.5)

    async def _exchange(
        self, subject: str, body: bytes, headers: dict[str, str] | None, many: bool
    ) -> list[Msg]:
        if self.nats.is_reconnecting:
            raise OutageError("reconnecting")
        loop = asyncio.get_running_loop()
        reply, future = f"{self._inbox}.{next(self._numbers)}", loop.create_future()
        self._waiting[reply] = future, [], many
        timer = loop.call_later(_TIMEOUT, _time_out, future)
        try:
            await self.nats.publish(subject, body, reply, headers)
            replies: list[Msg] = await future
            return replies
        finally:
            timer.cancel()
            del self._waiting[reply]

    async def _receive(self, message: Msg) -> None:
        if (waiting := self._waiting.get(message.subject)) and not waiting[0].done():
            future, replies, many = waiting
            replies.append(message)
            if not many or "Nats-Sequence" not in (message.headers or ()):
                future.set_result(replies)


def copy_in(message: Msg) -> Stored:
    """What a direct get's reply, or a message on a live subject, is a copy of."""
    headers = message.headers or {}
    return Stored(int(headers["Nats-Sequence"]), headers["Nats-Subject"], message.data, headers)


def _check_status(end: Msg) -> None:
    if (status := (end.headers or {})["Status"]) not in ("204", "404"):
        raise OutageError(f"status {status}")


def _time_out(future: asyncio.Future[list[Msg]]) -> None:
    if not future.done():
        future.set_exception(OutageError("no answer"))
