"""The JetStream calls that nats-py lacks, and patience with a server that is away."""

import asyncio
import itertools
import logging
import re
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError, OutboundBufferLimitError
from pydantic_core import from_json, to_json

from handloom.bus.clock import Clock
from handloom.bus.nats_internals import HardyClient
from handloom.errors import HandloomError, UnavailableError, UsageError

logger = logging.getLogger(__name__)

T = TypeVar("T")

EXPECTED = "Nats-Expected-Last-Subject-Sequence"
PAGE = 1000
_TIMEOUT = 3.0
_WARN_EVERY = 30.0
_BRIEF = 0.3
PAGE_BYTES = 8 << 20
_PAGES_AT_ONCE = 128
"""More would queue on the server until they timed out, and their retries would keep it busy."""
_FULL = {10002, 10023, 10047, 10077}
# A batch that was cut by a change of leader, or one too many open at once.
_BATCH_LOST = {10176, 10210}
_NO_MESSAGE = 10037
_TOO_MANY_CONSUMERS, _TOO_MANY_PENDING = 10026, 10121
_ROOM_FOR_HEADERS = 4 << 10
_MANAGED_PAYLOAD = 512 << 10
_OUR_SUBJECTS = ("$js.", "$o.", "handloom.")


class OutageError(Exception):
    """No answer, or one that says to try again."""


class StoreFullError(OutageError):
    """The server has no room for a write."""


class NoAnswerError(OutageError):
    """A request timed out."""


class StoppedStoreError(OutageError):
    """A stream answers reads and confirms no write, as it does for good after a disk error."""

    def __init__(self) -> None:
        super().__init__(
            "it answers reads and confirms no writes, as it does once its disk has been full: make "
            "room on that disk, and restart nats-server"
        )


class DeniedError(UsageError):
    """The NATS user lacks a permission."""


class RefusedError(HandloomError):
    """The server understood, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"NATS refused a request: {description} ({code}).")
        self.code, self.description = code, description
        # The expected sequence was stale, or another write to the subject was in flight.
        self.lost_race = code in (10071, 10164)


class _Exchange(NamedTuple):
    subject: str
    done: asyncio.Future[list[Msg]]
    replies: list[Msg]
    many: bool


class Stored(NamedTuple):
    sequence: int
    subject: str
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class JetStream:
    """`patience` is how many seconds of outage a call sits out. None is for ever."""

    def __init__(
        self, nats: HardyClient, patience: float | None, domain: str | None = None
    ) -> None:
        self.nats, self.patience, self._domain = nats, patience, domain
        self.prefix = f"$JS.{domain}.API" if domain else "$JS.API"
        self.clock = Clock()
        self.denial: DeniedError | None = None
        """The permission error for which the connection was closed."""
        self._closing: asyncio.Task[None] | None = None
        self._denied: dict[str, DeniedError] = {}
        self.unsafe = ""
        """Why the streams would lose data, if they would. Nothing is then written."""
        self.stopped_since: float | None = None
        """When a stream was first seen to have stopped confirming writes."""
        self._failing_until = 0.0
        self._inbox = nats.new_inbox()
        self._paging = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._numbers = itertools.count()
        self._next_warning = 0.0
        self._waiting: dict[str, _Exchange] = {}
        nats.on_denial = self.deny

    @property
    def ready(self) -> bool:
        """Whether it is connected, and no call is known to be failing."""
        return self.nats.is_connected and time.monotonic() > self._failing_until

    @property
    def largest_message(self) -> int:
        """The bytes that a stored message's body may have."""
        if not self._domain:
            return self.nats.max_payload - _ROOM_FOR_HEADERS
        # The limit beyond a leaf node is not known here, and a stream's leader answers in base64.
        return min(self.nats.max_payload, _MANAGED_PAYLOAD) * 3 // 4 - 2 * _ROOM_FOR_HEADERS

    async def listen(self) -> None:
        await self.nats.subscribe(f"{self._inbox}.*", cb=self._receive)

    def deny(self, complaint: str) -> None:
        """Fails the call that lacked a permission. A service cannot go on, and is disconnected."""
        found = re.search(r'(publish|subscription) to "([^"]*)"', complaint)
        action, subject = found.groups() if found else ("", "")
        error = DeniedError(
            f"NATS refused this user: {complaint} (shown in lower case). Give the user that "
            "permission, and start again."
        )
        if action == "publish" and not subject.startswith(_OUR_SUBJECTS):
            logger.error("%s", error)  # It was a reply, to an inbox that some caller chose.
        elif action == "publish" and self.patience is not None:
            self._denied[subject] = error
            for exchange in self._waiting.values():
                if exchange.subject.lower() == subject and not exchange.done.done():
                    exchange.done.set_exception(error)
        elif not self.denial:
            logger.error("%s", error)
            self.denial, self._closing = error, asyncio.create_task(self.nats.close())
            for exchange in self._waiting.values():
                if not exchange.done.done():
                    exchange.done.set_exception(error)

    def check_allowed(self, subjects: Iterable[str]) -> None:
        """Raises if one of these was just denied. NATS tells a batch only that it has a gap."""
        denied, self._denied = self._denied, {}
        for subject in subjects:
            if error := denied.get(subject.lower()):
                raise error

    def check_size(self, body: bytes) -> None:
        """The server would hang up on a message over its limit, and nats-py counts no headers."""
        if len(body) > self.largest_message:
            raise UsageError(
                f"A message of {len(body) >> 10} KiB is over the {self.largest_message >> 10} KiB "
                "that this NATS server takes. Make it smaller, or raise max_payload."
            )

    async def api(self, call: str, payload: Any = None) -> dict[str, Any]:
        subject, body = f"{self.prefix}.{call}", b"" if payload is None else to_json(payload)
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
            raise StoppedStoreError from None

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
                    "node and each lane of a subscription needs one, and the workers two more."
                ) from None
            # The limit may be the server's, the account's or the stream's. Only this error tells.
            limit = re.search(r"\d+$", error.description)
            if error.code != _TOO_MANY_PENDING or not limit:
                raise
            if (most := int(limit[0])) >= config["max_ack_pending"]:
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
        return await self.persist(lambda: self._page(stream, body))

    async def _page(self, stream: str, query: bytes) -> tuple[list[Stored], bool]:
        async with self._paging:
            subject = f"{self.prefix}.DIRECT.GET.{stream}"
            *messages, end = await self._exchange(subject, query, None, True)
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
        [message] = await self._exchange(f"{self.prefix}.DIRECT.GET.{stream}", query, None, False)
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
            raise OutageError(
                "JetStream is not answering. Is it enabled, and NATS_JS_DOMAIN right?"
            )
        reply: dict[str, Any] = from_json(message.data)
        if not (error := reply.get("error")):
            return reply
        code, description = error.get("err_code", 0), error.get("description", "")
        # The account may also have no room for the limit that a new stream asks for.
        if code in _FULL and not subject.startswith(f"{self.prefix}.STREAM.CREATE"):
            raise StoreFullError(description)
        if code not in _FULL and (error["code"] in (429, 503) or code in _BATCH_LOST):
            raise OutageError(description)
        raise RefusedError(code, description)

    async def persist(self, action: Callable[[], Awaitable[T]]) -> T:
        """Tries the action again through an outage, for as long as `patience` allows."""
        began, delay = time.monotonic(), 0.02
        while True:
            try:
                result = await action()
            except ConnectionClosedError:
                closed = UnavailableError("The connection to NATS is closed. Connect again.")
                raise self.denial or closed from None
            except (OutageError, OutboundBufferLimitError) as error:
                self._note_failure(error, time.monotonic() - began)
            else:
                if delay > 0.02:
                    self._failing_until, self.stopped_since = 0, None
                return result
            await asyncio.sleep(delay)
            delay = min(delay * 2, 0.5)

    def _note_failure(self, error: Exception, seconds: float) -> None:
        """Raises if a caller has waited long enough. A service is warned, and waits on."""
        now, full = time.monotonic(), isinstance(error, StoreFullError)
        if full or seconds > _BRIEF:
            self._failing_until = now + _TIMEOUT + 1
        if full:
            problem = _no_room(str(error))
        else:
            problem = (
                f"NATS has been unavailable for {self.patience or 0:g} s ({error}). Try again."
            )
        if self.patience is not None and (full or seconds > self.patience):
            raise UnavailableError(problem) from None
        # Thousands of calls may be waiting for the same thing.
        if seconds > _BRIEF and now > self._next_warning:
            self._next_warning = now + _WARN_EVERY
            waiting = f"NATS is unavailable ({error}). Trying until it is back."
            logger.warning("%s", problem if full else waiting)

    async def _exchange(
        self, subject: str, body: bytes, headers: dict[str, str] | None, many: bool
    ) -> list[Msg]:
        if self.nats.is_reconnecting:
            raise OutageError("reconnecting")
        loop = asyncio.get_running_loop()
        reply, future = f"{self._inbox}.{next(self._numbers)}", loop.create_future()
        self._waiting[reply] = _Exchange(subject, future, [], many)
        timer = loop.call_later(_TIMEOUT, _time_out, future)
        try:
            await self.nats.publish(subject, body, reply, headers)
            replies: list[Msg] = await future
            return replies
        finally:
            timer.cancel()
            del self._waiting[reply]

    async def _receive(self, message: Msg) -> None:
        if (exchange := self._waiting.get(message.subject)) and not exchange.done.done():
            exchange.replies.append(message)
            if not exchange.many or "Nats-Sequence" not in (message.headers or ()):
                exchange.done.set_result(exchange.replies)


def copy_in(message: Msg) -> Stored:
    """What a direct get's reply, or a message on a live subject, is a copy of."""
    headers = message.headers or {}
    return Stored(int(headers["Nats-Sequence"]), headers["Nats-Subject"], message.data, headers)


def _no_room(cause: str) -> str:
    return (
        f"The NATS store is full ({cause}). Nothing stored is lost. Give it more room, or erase "
        "threads, and try again."
    )


def _check_status(end: Msg) -> None:
    if (status := (end.headers or {})["Status"]) not in ("204", "404"):
        raise OutageError(f"status {status}")


def _time_out(future: asyncio.Future[list[Msg]]) -> None:
    if not future.done():
        future.set_exception(NoAnswerError("no answer"))
