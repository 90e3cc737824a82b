"""Requests to the server: what each failure means, and which ones are tried again."""

import asyncio
import itertools
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError, OutboundBufferLimitError
from pydantic_core import from_json

from handloom.bus.nats_internals import HardyClient
from handloom.errors import HandloomError, UnavailableError, UsageError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TIMEOUT = 3.0
_WARN_AFTER, _WARN_EVERY = 0.3, 30.0
_FULL = {10002, 10023, 10047, 10077}
# A batch that was cut by a change of leader, or one too many open at once.
_BATCH_LOST = {10176, 10210}
_OUR_SUBJECTS = ("$js.", "$o.", "handloom.")
LOST_RACE = (10071, 10164)
"""The expected sequence was stale, or another write to the subject was in flight."""


class OutageError(Exception):
    """No answer, or one that says to try again."""


class StoreFullError(OutageError):
    """The server has no room for a write."""


class NoAnswerError(OutageError):
    """A request timed out."""


class DeniedError(UsageError):
    """The NATS user lacks a permission."""


class RefusedError(HandloomError):
    """The server understood, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"NATS refused a request: {description} ({code}).")
        self.code, self.description = code, description


@contextmanager
def tolerating(*codes: int) -> Iterator[None]:
    """Ends the block quietly if the server refuses with one of these codes."""
    try:
        yield
    except RefusedError as error:
        if error.code not in codes:
            raise


class _Exchange(NamedTuple):
    subject: str
    done: asyncio.Future[list[Msg]]
    replies: list[Msg]
    many: bool


class Channel:
    """`patience` is how many seconds of outage a call sits out. None is for ever."""

    def __init__(self, nats: HardyClient, patience: float | None) -> None:
        self.nats, self.patience = nats, patience
        self.denial: DeniedError | None = None
        """The permission error for which the connection was closed."""
        self._closing: asyncio.Task[None] | None = None
        self._denied: dict[str, DeniedError] = {}
        self.stopped_since: float | None = None
        """When a stream was first seen to have stopped confirming writes."""
        self._failing_until = 0.0
        self._inbox = nats.new_inbox()
        self._numbers = itertools.count()
        self._next_warning = 0.0
        self._waiting: dict[str, _Exchange] = {}
        nats.on_denial = self.deny

    @property
    def ready(self) -> bool:
        """Whether it is connected, and no call is known to be failing."""
        return self.nats.is_connected and time.monotonic() > self._failing_until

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
            return
        if action == "publish" and self.patience is not None:
            self._denied[subject] = error
        elif not self.denial:
            logger.error("%s", error)
            self.denial, self._closing = error, asyncio.create_task(self.nats.close())
        for exchange in self._waiting.values():
            if (self.denial or exchange.subject.lower() == subject) and not exchange.done.done():
                exchange.done.set_exception(error)

    def check_allowed(self, subjects: Iterable[str]) -> None:
        """Raises if one of these was just denied. NATS tells a batch only that it has a gap."""
        denied, self._denied = self._denied, {}
        for subject in subjects:
            if error := denied.get(subject.lower()):
                raise error

    async def request(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        """One try."""
        [message] = await self._exchange(subject, body, headers)
        if not message.data:
            raise OutageError(
                "JetStream is not answering. Is it enabled, and NATS_JS_DOMAIN right?"
            )
        reply: dict[str, Any] = from_json(message.data)
        if not (error := reply.get("error")):
            return reply
        code, description = error.get("err_code", 0), error.get("description", "")
        # The account may also have no room for the limit that a new stream asks for.
        if code in _FULL and ".STREAM.CREATE." not in subject:
            raise StoreFullError(
                f"The NATS store is full ({description}). Nothing stored is lost. Give it more "
                "room, or erase threads, and try again."
            )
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
        if full or seconds > _WARN_AFTER:
            self._failing_until = now + _TIMEOUT + 1
        if self.patience is not None and (full or seconds > self.patience):
            away = f"NATS has been unavailable for {self.patience:g} s ({error}). Try again."
            raise UnavailableError(str(error) if full else away) from None
        # Thousands of calls may be waiting for the same thing.
        if seconds > _WARN_AFTER and now > self._next_warning:
            self._next_warning = now + _WARN_EVERY
            waiting = f"NATS is unavailable ({error}). Trying until it is back."
            logger.warning("%s", error if full else waiting)

    async def _exchange(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None, many: bool = False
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


def _time_out(future: asyncio.Future[list[Msg]]) -> None:
    if not future.done():
        future.set_exception(NoAnswerError("no answer"))
