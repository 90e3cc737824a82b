"""Takes work items off their queues, and acknowledges each only when nothing more is owed."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import unquote

from handloom.bus.leases import LeaseRenewer
from handloom.bus.queue import Delivery, Queue, node_consumer
from handloom.bus.vault import REVIEW
from handloom.core.tasks import NodeTask
from handloom.engine import secrets
from handloom.engine.reading import MalformedError, parse
from handloom.engine.thread_log import ThreadLog
from handloom.errors import UnreadableError
from handloom.teams.member import Node
from handloom.worker.attempt import Attempt
from handloom.worker.host import Host
from handloom.worker.open_files import steps_that_fit
from handloom.worker.quarantine import Quarantine
from handloom.worker.releases.adopter import Adopter
from handloom.worker.releases.rollout import Rollout
from handloom_contracts.events import Event, UnknownEventError
from handloom_contracts.facts import Fact
from handloom_contracts.subjects import CONTROL, address, control_address

logger = logging.getLogger(__name__)

SUSPECT_FROM = 3
"""The delivery of a work item from which each try is recorded."""
_LEASES_TO_CLEAR = 10
_FRESH = timedelta(seconds=0.25)
"""An older work item may have been cancelled or done since, so its thread is read to the end."""


class Worker:
    def __init__(
        self,
        host: Host,
        leases: LeaseRenewer,
        nodes: Sequence[Node],
        thread: str | None,
        rollout: Rollout,
    ) -> None:
        """With `thread`, it runs that thread's steps only, as it will not outlive its run."""
        self.host, self.bus, self.nodes = host, host.bus, nodes
        self._leases, self._thread = leases, thread
        self.rollout, self._adopter = rollout, Adopter(rollout, leases.seconds)
        self._quarantine = Quarantine(leases.seconds * _LEASES_TO_CLEAR)
        self._slots = asyncio.Semaphore(most := steps_that_fit())
        self._attempts: dict[str, dict[Attempt, Delivery]] = defaultdict(dict)
        bus = host.bus
        queue = partial(Queue, bus.js, leases, capacity=min(bus.settings.concurrency, most))
        self.queues = []
        for node in nodes:
            to = address(host.app.name, node.name)
            name, items = node_consumer(to, host.release), bus.subjects.event(None, to=to)
            handle, begin = partial(self._on_event, node), partial(self._consumer_start, to)
            self.queues.append(queue(bus.log.stream, name, items, handle, begin=begin))
        # All workers share the queues of what names no app, such as all that 0.1 stored.
        for app in (host.app.name, None):
            to = control_address(app) if app else CONTROL
            inputs = bus.subjects.event(None, to=to)
            self.queues.append(queue(bus.log.stream, to, inputs, partial(self._on_event, None)))
            self.queues.append(queue(bus.timers.stream, to, bus.timers.fired(app), self._on_timer))

    async def _consumer_start(self, to: str) -> int:
        others = [release.name for release in await self.rollout.store.all()]
        return await self.bus.log.consumer_start(to, self.host.release, [None, *others])

    @property
    def ready(self) -> bool:
        """Whether it can take work now."""
        return self.bus.ready and all(queue.ready for queue in self.queues)

    async def start(self) -> None:
        await asyncio.gather(*(queue.start() for queue in self.queues))

    async def drain(self) -> None:
        """Lets calls in flight finish for a while, and passes each step on to another replica."""
        self.host.draining = True
        await asyncio.gather(*(queue.stop() for queue in self.queues))
        await self._adopter.recall()
        await self._wait(self.bus.settings.drain)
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
        """Polls, because the notice of a halt can be lost, and a takeover sends none."""
        since = time.monotonic() - self.bus.settings.lease
        for thread, attempts in list(self._attempts.items()):
            if any(attempt.began < since for attempt in attempts):
                await self.review(thread)

    async def _on_timer(self, delivery: Delivery) -> None:
        log = self.host.engine.open(self.bus.timers.thread_of(delivery.stored.subject))
        try:
            await log.append_owed(due := datetime.fromisoformat(delivery.stored.body.decode()))
            if place := delivery.stored.headers.get(REVIEW):
                await secrets.review(self.bus, log.id, await log.sync(), unquote(place), due)
        except UnreadableError:
            await _leave_to_others(delivery, growth=2, longest=30)
        else:
            await delivery.ack()

    async def _on_event(self, node: Node | None, delivery: Delivery) -> None:
        stored = delivery.stored
        try:
            event = parse(stored)
            if node and self._adopter.can_pass_over(event, node.name, delivery):
                await self._adopter.set_aside(delivery)
                return
            log = self.host.engine.open(event.thread)
            await log.reach(stored, event)
            if node and log.state.work(event) and not self._adopter.is_ours(log.state.run):
                if await self._adopter.adopt(event, log, delivery):
                    await log.append_owed()
                    await _acknowledge(delivery, log)
            elif node:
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
            await _leave_to_others(delivery, growth=2, longest=30)

    async def _work(
        self, node: Node, item: Event[Fact], log: ThreadLog, delivery: Delivery
    ) -> None:
        if log.state.work(item) and self._thread not in (None, log.id):
            await _leave_to_others(delivery, growth=1.2, longest=2)
            return
        async with self._slots:
            if await self._is_in_other_hands(item, log, delivery):
                return
            if not (task := log.state.work(item)):
                await log.append_owed()
            elif not await self._attempt(node, task, log, delivery):
                return
        # If the work is still open, a later attempt holds it, and the acknowledgement is theirs.
        if not log.state.work(item):
            await _acknowledge(delivery, log)

    async def _attempt(
        self, node: Node, task: NodeTask, log: ThreadLog, delivery: Delivery
    ) -> bool:
        """False if the step may not start now, and has gone back to its queue."""
        # The workers of single threads pass items to each other, so their counts prove nothing.
        suspect = delivery.count >= SUSPECT_FROM and not self._thread and not task.halt
        if self.host.draining or (suspect and not self._quarantine.has_room(task.suspicions)):
            await delivery.postpone(self._leases.seconds / 10 if suspect else 0)
            return False
        attempt = Attempt(self.host, log, task)
        self._attempts[log.id][attempt] = delivery
        try:
            with self._quarantine.running(task.suspicions) if suspect else nullcontext():
                await attempt.conclude(node, suspect=suspect)
        finally:
            del self._attempts[log.id][attempt]
            if not self._attempts[log.id]:
                del self._attempts[log.id]
        return True

    async def _is_in_other_hands(
        self, item: Event[Fact], log: ThreadLog, delivery: Delivery
    ) -> bool:
        """Redelivery does not prove that the last worker died, so ask it before taking over."""
        if delivery.count > 1 or self.bus.clock.now() - item.time > _FRESH:
            await log.sync()
        task = log.state.work(item)
        if not task or task.written < item.position or task.worker in (None, self.host.id):
            return False
        return await self._leases.holds(self.bus.nats, task.worker or "", delivery.stored.sequence)


async def _leave_to_others(delivery: Delivery, *, growth: float, longest: float) -> None:
    """Offers the item again at once, and less and less often while nobody takes it."""
    seconds = min(0.005 * growth ** min(delivery.count, 50), longest)
    # Workers are served in turn, so two items in step could each miss their worker for ever.
    await delivery.postpone(seconds * random.uniform(0.2, 1))


async def _acknowledge(delivery: Delivery, log: ThreadLog) -> None:
    # A state that lags behind the item also shows no work, though the work is not done.
    if log.sequence >= delivery.stored.sequence:
        await delivery.ack()
