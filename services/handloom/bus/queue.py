"""A durable pull consumer, shared by all replicas, with one long poll outstanding."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError
from pydantic_core import to_json

from handloom.bus.jetstream import JetStream, Stored
from handloom.bus.jetstream.channel import RefusedError
from handloom.bus.leases import LeaseRenewer
from handloom.errors import HandloomError
from handloom_contracts.subjects import token

logger = logging.getLogger(__name__)

_POLL = 2.0
_LONGEST_NAME = 255


def consumer_name(name: str, longest: int = _LONGEST_NAME) -> str:
    """The name itself if it fits, as a node's address in ASCII does. Else it ends in a digest."""
    if len(name) <= longest:
        return name
    return f"{name[: longest - 33]}-{sha256(name.encode()).hexdigest()[:32]}"


def node_consumer(to: str, release: str | None) -> str:
    """The consumer from which one release takes an address's work. Handloom 0.1 had no release."""
    return consumer_name(f"{to}~{token(release)}" if release else to)


class Delivery:
    """A message that this process holds a lease on."""

    __slots__ = ("_leases", "count", "message", "stored")

    def __init__(self, message: Msg, leases: LeaseRenewer) -> None:
        tokens = message.reply.split(".")
        # The older form of an ack subject has no domain and account after `$JS.ACK`.
        count, sequence = tokens[4:6] if len(tokens) == 9 else tokens[6:8]
        self.message, self.count, self._leases = message, int(count), leases
        self.stored = Stored(int(sequence), message.subject, message.data, message.headers or {})
        leases.held[message.reply] = int(sequence)

    def release(self) -> None:
        """Stops extending the lease."""
        self._leases.held.pop(self.message.reply, None)

    async def ack(self) -> None:
        self.release()
        await self.message.ack()

    async def postpone(self, seconds: float) -> None:
        self.release()
        await self.message.nak(seconds)


class Queue:
    def __init__(
        self,
        js: JetStream,
        leases: LeaseRenewer,
        stream: str,
        name: str,
        subject: str,
        handle: Callable[[Delivery], Coroutine[Any, Any, None]],
        capacity: int,
        config: Mapping[str, Any] | None = None,
        begin: Callable[[], Awaitable[int]] | None = None,
    ) -> None:
        """`config` overrides the consumer's settings. `begin` gives its first sequence, or 0."""
        self._begin = begin
        self.name, self.stream, self._config = consumer_name(name), stream, config or {}
        self.running: dict[int, asyncio.Task[None]] = {}
        """The handlers at work, by stream sequence."""
        self._js, self._leases, self._subject = js, leases, subject
        self._handle, self._capacity = handle, capacity
        self._inbox = js.nats.new_inbox()
        self._expected, self._largest_pull = 0, capacity
        self._poll_over, self._has_room = asyncio.Event(), asyncio.Event()
        self._healthy = False
        self._subscription: Subscription | None = None
        self._puller: asyncio.Task[None] | None = None

    @property
    def ready(self) -> bool:
        return self._healthy and self._puller is not None and self._js.nats.is_connected

    async def start(self) -> None:
        await self._declare()
        self._subscription = await self._js.nats.subscribe(self._inbox, cb=self._receive)
        self._puller = asyncio.create_task(self._pull())

    async def stop(self) -> None:
        """Takes no more work. Handlers at work go on."""
        if self._puller and self._subscription:
            self._puller.cancel()
            self._puller = None
            with suppress(NatsError, TimeoutError):
                await asyncio.wait_for(self._subscription.drain(), 1)  # type: ignore[no-untyped-call]

    async def _declare(self) -> None:
        config = {
            "durable_name": self.name,
            "filter_subject": self._subject,
            "ack_policy": "explicit",
            "deliver_policy": "all",
            "ack_wait": int(self._leases.seconds * 1e9),
            "max_ack_pending": 1_000_000,
            **self._config,
        }
        granted = await self._put(config)
        self._largest_pull = granted.get("max_batch") or self._capacity
        self._healthy = True

    async def _put(self, config: dict[str, Any]) -> dict[str, Any]:
        first = await self._begin() if self._begin else 0
        start = {"deliver_policy": "by_start_sequence", "opt_start_seq": first} if first else {}
        try:
            return await self._js.put_consumer(self.stream, config | start)
        except RefusedError:
            # Another replica may just have created it, with another first sequence.
            if not self._begin or await self._begin() == first:
                raise
        return await self._put(config)

    async def _pull(self) -> None:
        subject = f"{self._js.prefix}.CONSUMER.MSG.NEXT.{self.stream}.{self.name}"
        while not self._js.nats.is_closed:
            while (room := self._capacity - len(self.running)) <= 0:
                self._has_room.clear()
                await self._has_room.wait()
            self._expected = room = min(room, self._largest_pull)
            self._poll_over.clear()
            try:
                if not self._healthy:
                    await asyncio.sleep(0.1)
                    await self._declare()
                request = to_json({"batch": room, "expires": int(_POLL * 1e9)})
                await self._js.nats.publish(subject, request, self._inbox)
                async with asyncio.timeout(_POLL + 0.5):
                    await self._poll_over.wait()
            except (TimeoutError, NatsError):
                self._healthy = False
            except Exception as error:
                unexpected = not isinstance(error, HandloomError)
                logger.error("Cannot consume %s: %s", self.name, error, exc_info=unexpected)
                await asyncio.sleep(_POLL)

    async def _receive(self, message: Msg) -> None:
        if not message.reply:
            # Anything but an expired poll means that the consumer was deleted, or has moved.
            status = message.headers or {}
            self._healthy = status.get("Status") == "408"
            if (reason := status.get("Description", "")).startswith("Exceeded"):
                logger.warning("NATS refused a pull from %s: %s.", self.name, reason)
            self._poll_over.set()
            return
        self._expected -= 1
        if self._expected <= 0:
            self._poll_over.set()
        delivery = Delivery(message, self._leases)
        if (sequence := delivery.stored.sequence) in self.running:
            delivery.release()
        else:
            self.running[sequence] = asyncio.create_task(self._run(delivery))

    async def _run(self, delivery: Delivery) -> None:
        try:
            await self._handle(delivery)
        except (Exception, asyncio.CancelledError):
            if self.running[delivery.stored.sequence].cancelling():
                raise
            logger.exception("Work of %s failed, and will be delivered again.", self.name)
        finally:
            delivery.release()
            del self.running[delivery.stored.sequence]
            self._has_room.set()
