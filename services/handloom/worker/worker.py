"""Takes work items off their queues, and acknowledges each only when nothing more is owed."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import unquote

from handloom.bus.leases import Leases
from handloom.bus.queue import Delivery, Queue
from handloom.engine.reading import MalformedError, parse
from handloom.engine.thread_log import ThreadLog
from handloom.errors import UnreadableError
from handloom.teams.member import Node
from handloom.worker.attempt import Attempt
from handloom.worker.host import Host
from handloom.worker.solitude import Solitude
from handloom_contracts.events import Event, UnknownEventError
from handloom_contracts.facts import Fact
from handloom_contracts.subjects import CONTROL, address

logger = logging.getLogger(__name__)

SUSPECT_FROM = 3
"""The delivery of a work item from which each try is recorded."""
_FRESH = timedelta(seconds=0.25)
"""An older work item may have been cancelled or done since, so its thread is read to the end."""


class Worker:
    def __init__(
        self,
        host: Host,
        leases: Leases,
        nodes: Sequence[Node],
        accepts: Callable[[str], Awaitable[bool]] | None,
    ) -> None:
        """`accepts` says whether a thread's steps may run here. By default, all may."""
        self.host, self.bus, self.nodes = host, host.bus, nodes
        self._leases, self._accepts, self._solitude = leases, accepts, Solitude()
        self._attempts: dict[str, dict[Attempt, Delivery]] = defaultdict(dict)
        bus = host.bus
        queue = partial(Queue, bus.js, leases, capacity=bus.settings.concurrency)
        by_address = {address(host.app.name, node.name): node for node in nodes}
        self.queues = [
            queue(
                bus.log.stream, to, bus.subjects.event(None, to=to), partial(self._on_event, node)
            )
            for to, node in {**by_address, CONTROL: None}.items()
        ]
        self.queues.append(queue(bus.timers.stream, CONTROL, bus.timers.fired, self._on_timer))

    @property
    def ready(self) -> bool:
        """Whether it can take work now."""
        return self.bus.ready and all(queue.ready for queue in self.queues)

    async def start(self) -> None:
        await asyncio.gather(*(queue.start(self._solitude.open) for queue in self.queues))

    async def drain(self, seconds: float) -> None:
        """Lets calls in flight finish for `seconds`, and passes each step on to another replica."""
        self.host.draining = True
        await asyncio.gather(*(queue.stop() for queue in self.queues))
        await self._wait(seconds)
        for attempts in self._attempts.values():
            for attempt in attempts:
                attempt.interrupt()
        for handler in await self._wait(3):
            handler.cancel()
        await self._wait(1)

    async def _wait(self, seconds: float) -> set[asyncio.Task[None]]:
        running = {handler for queue in self.queues for handler in queue.running.values()}
        return (await asyncio.wait(running, timeout=seconds))[1] if running else running

    async def review(self, thread: str) -> None:
        """Interrupts the thread's steps that were halted, and lets go of those superseded."""
        if thread not in self._attempts:
            return
        with suppress(UnreadableError):
            await self.host.engine.open(thread).sync()
        for attempt, delivery in self._attempts.get(thread, {}).items():
            if attempt.must_stop:
                attempt.interrupt()
            elif attempt.is_superseded:
                delivery.release()

    async def review_long_steps(self) -> None:
        """News of a halt comes at most once, and none comes of being superseded."""
        since = time.monotonic() - self.bus.settings.lease
        for thread, attempts in list(self._attempts.items()):
            if any(attempt.began < since for attempt in attempts):
                await self.review(thread)

    async def _on_timer(self, delivery: Delivery) -> None:
        log = self.host.engine.open(unquote(delivery.stored.subject.rpartition(".")[2]))
        try:
            await log.append_owed(datetime.fromisoformat(delivery.stored.body.decode()))
        except UnreadableError:
            await delivery.postpone(30)
        else:
            await delivery.ack()

    async def _on_event(self, node: Node | None, delivery: Delivery) -> None:
        stored = delivery.stored
        try:
            event = parse(stored)
            log = self.host.engine.open(event.thread)
            await log.reach(stored, event)
            if node:
                await self._work(node, event, log, delivery)
            else:
                await log.append_owed()
                await _acknowledge(delivery, log)
            self.host.engine.keep(log)
        except MalformedError as error:
            await self.bus.parked.add("worker", stored, str(error))
            await delivery.ack()
        except (UnknownEventError, UnreadableError) as error:
            # A newer replica may be able to read it.
            await self.bus.parked.add("worker", stored, str(error))
            await delivery.postpone(30)

    async def _work(
        self, node: Node, item: Event[Fact], log: ThreadLog, delivery: Delivery
    ) -> None:
        if log.state.work(item) and self._accepts and not await self._accepts(log.id):
            await delivery.postpone(2)
            return
        suspect = delivery.count >= SUSPECT_FROM
        if suspect and await self._is_in_other_hands(item, log, delivery):
            return
        # Running alone stops the whole worker, so it takes a recorded try that died.
        alone = suspect and bool((task := log.state.work(item)) and task.suspicions)
        await self._solitude.enter(alone=alone)
        try:
            if await self._is_in_other_hands(item, log, delivery):
                return
            if task := log.state.work(item):
                attempt = Attempt(self.host, log, task)
                self._attempts[log.id][attempt] = delivery
                try:
                    await attempt.conclude(node, suspect=suspect)
                finally:
                    del self._attempts[log.id][attempt]
                    if not self._attempts[log.id]:
                        del self._attempts[log.id]
            else:
                await log.append_owed()
        finally:
            self._solitude.leave(alone=alone)
        # If the work is still open, a later attempt holds it, and the acknowledgement is theirs.
        if not log.state.work(item):
            await _acknowledge(delivery, log)

    async def _is_in_other_hands(
        self, item: Event[Fact], log: ThreadLog, delivery: Delivery
    ) -> bool:
        """A delivery proves no death. An outage, a new consumer or a thaw also brings one."""
        if delivery.count > 1 or self.bus.clock.now() - item.time > _FRESH:
            await log.sync()
        task = log.state.work(item)
        if not task or task.written < item.position or task.worker in (None, self.host.id):
            return False
        return await self._leases.holds(self.bus.nats, task.worker or "", delivery.stored.sequence)


async def _acknowledge(delivery: Delivery, log: ThreadLog) -> None:
    # A state that has not got as far as the item shows no work either.
    if log.sequence >= delivery.stored.sequence:
        await delivery.ack()
