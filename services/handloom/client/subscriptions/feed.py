"""Takes one subscription's events to its handler: tries again, parks, and sends again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored
from handloom.bus.leases import LeaseRenewer
from handloom.bus.parked import ParkedEvent
from handloom.bus.queue import Delivery, Queue
from handloom.client.subscriptions.consumers import Consumers
from handloom.client.subscriptions.interest import Interest
from handloom.engine.packing import unpack
from handloom.engine.reading import MalformedError, parse
from handloom.errors import NotFoundError, UnavailableError
from handloom.redaction import redact
from handloom.user_code.calling import describe
from handloom_contracts.events import Event, UnknownEventError

logger = logging.getLogger(__name__)

LONGEST_BACKOFF = 60
SPARE_DELIVERIES = 3
"""Deliveries beyond its tries after which an event is taken to kill whoever handles it."""


@dataclass(frozen=True)
class Subscription:
    name: str | None
    interest: Interest
    from_start: bool
    lanes: int
    concurrency: int
    retries: int
    backoff: float
    handle: Callable[[Stored, Event[Any]], Awaitable[None]]


class Feed:
    def __init__(self, subscription: Subscription, bus: Bus) -> None:
        self._subscription, self._bus = subscription, bus
        self._consumers = Consumers(bus, subscription.name, subscription.lanes)
        self.queues: list[Queue] = []

    async def start(self, leases: LeaseRenewer) -> None:
        bus, wanted, consumers = self._bus, self._subscription, self._consumers
        config = await consumers.agree(wanted.interest.filters(bus.subjects), wanted.from_start)
        queue = partial(Queue, bus.js, leases, capacity=wanted.concurrency)
        self.queues = [
            queue(bus.log.stream, name, "", partial(self._on_event, lane), config=config)
            for lane, name in enumerate(consumers.names)
        ]
        if wanted.name:
            notes = bus.parked.notes_of(wanted.name)
            self.queues.append(queue(bus.parked.stream, consumers.resent, notes, self._on_note))
        await asyncio.gather(*(each.start() for each in self.queues))

    async def drain(self) -> None:
        """Lets handlers finish for a while. What they leave goes to another replica."""
        await asyncio.gather(*(queue.stop() for queue in self.queues))
        if running := [task for queue in self.queues for task in queue.running.values()]:
            for task in (await asyncio.wait(running, timeout=self._bus.settings.drain))[1]:
                task.cancel()
            await asyncio.wait(running, timeout=1)
        if not self._subscription.name:
            with suppress(TimeoutError, UnavailableError):
                await asyncio.wait_for(self._consumers.delete(), 2)

    async def _on_event(self, lane: int, delivery: Delivery) -> None:
        if self._consumers.lane_of(delivery.stored) == lane:
            await self._handle(delivery, delivery.stored)
        else:
            await delivery.ack()

    async def _on_note(self, delivery: Delivery) -> None:
        note = ParkedEvent.model_validate_json(delivery.stored.body)
        if not note.resending:
            await delivery.ack()
        elif stored := await self._bus.parked.event(note):
            await self._handle(delivery, stored, note)
        else:
            await self._bus.parked.remove(note)
            await delivery.ack()

    async def _handle(
        self, delivery: Delivery, stored: Stored, note: ParkedEvent | None = None
    ) -> None:
        wanted, count = self._subscription, delivery.count
        if count > wanted.retries + 1 + SPARE_DELIVERIES:
            await self._park(stored, f"It was delivered {count - 1} times, and never finished.")
        elif not (error := await self._try(stored)):
            if note:
                await self._bus.parked.remove(note)
        elif count > wanted.retries or isinstance(error, MalformedError | UnknownEventError):
            await self._park(stored, describe(error))
        else:
            wait = min(wanted.backoff * 2 ** min(count - 1, 30), LONGEST_BACKOFF)
            problem = redact(describe(error))
            logger.warning(
                "Event %d failed (%s). Next try in %g s.", stored.sequence, problem, wait
            )
            await delivery.postpone(wait)
            return
        await delivery.ack()

    async def _try(self, stored: Stored) -> BaseException | None:
        try:
            await self._deliver(stored)
        except (Exception, asyncio.CancelledError) as error:
            # A handler may leak a cancellation that was never aimed at this task.
            if (current := asyncio.current_task()) and current.cancelling():
                raise
            logger.debug("Event %d failed.", stored.sequence, exc_info=True)
            return error
        return None

    async def _deliver(self, stored: Stored) -> None:
        bus, interest, event = self._bus, self._subscription.interest, parse(stored)
        if not interest.wants(event):
            return
        try:
            data = await unpack(event.data, event.thread, bus.blobs)
        except NotFoundError:
            if await bus.log.tombstone(event.thread):
                return
            raise
        trace = TraceContextTextMapPropagator().extract({"traceparent": event.traceparent or ""})
        token = context.attach(trace)
        try:
            await self._subscription.handle(stored, interest.as_declared(event, data))
        finally:
            context.detach(token)

    async def _park(self, stored: Stored, reason: str) -> None:
        if name := self._subscription.name:
            await self._bus.parked.add(name, stored, reason)
        else:
            logger.error("Gave up on event %d: %s", stored.sequence, redact(reason))
