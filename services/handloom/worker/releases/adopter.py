"""What a worker does with a work item of another release.

Each release has a consumer of its own, so every release is given every item. It leaves another's
item pending until the step is done, or until that release is gone and this one adopts the run.
"""

import asyncio
from contextlib import suppress

from nats.errors import Error as NatsError

from handloom.bus.queue import Delivery
from handloom.core.guards import SupersededError
from handloom.core.inputs import adoption
from handloom.core.rollout import serving
from handloom.core.run import Run
from handloom.core.tasks import NodeTask
from handloom.core.thread import Proposal
from handloom.engine.thread_log import ThreadLog
from handloom.worker.releases.rollout import Rollout
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact

_LONGEST_WAIT = 30.0
_WAIT_FOR_NEIGHBOUR = 0.5


class Adopter:
    def __init__(self, rollout: Rollout, lease: float) -> None:
        self._rollout, self._release, self._lease = rollout, rollout.release, lease
        self._aside: dict[int, tuple[Delivery, asyncio.TimerHandle]] = {}
        """The items that were left pending, by stream sequence, until NATS delivers them again."""
        self._recalls: set[asyncio.Task[None]] = set()
        rollout.on_change.append(self._recall_soon)

    def is_ours(self, run: Run | None) -> bool:
        return not run or run.releases.get(self._release.app) == self._release.name

    def can_pass_over(self, item: Event[Fact], node: str, delivery: Delivery) -> bool:
        """Whether the item alone shows that it is for another release, and that one is there."""
        release = item.to_release or item.release
        if release == self._release.name or delivery.count > 1:
            return False
        return self._is_served(release, node, item.thread)

    async def adopt(self, item: Event[Fact], log: ThreadLog, delivery: Delivery) -> bool:
        """True if the step is done, or has a new item. Otherwise this item is left pending."""
        await log.sync()
        if (run := log.state.run) and (task := log.state.work(item)) and self._is_left(run, task):
            # A release may have come up since the last look.
            await self._rollout.look()
        while (run := log.state.run) and (task := log.state.work(item)):
            if not self._is_left(run, task) or adoption.difference(run, task, self._release):
                await self.set_aside(delivery)
                return False
            # An adoption would cut off the steps that the other release is still running.
            if not all(
                self._is_left(run, each) for each in adoption.open_steps(run, task.start.app)
            ):
                await delivery.postpone(_WAIT_FOR_NEIGHBOUR)
                return False
            fact = adoption.adopted(run, self._release)
            with suppress(SupersededError):
                await log.commit(Proposal(run.id, run.root.path, fact, since=log.state.position))
        return True

    def _is_left(self, run: Run, task: NodeTask) -> bool:
        """Whether the step's own release has no replica for it, and it falls to this one."""
        thread, own = run.request.thread, self._rollout.replica.threads
        is_heir = self._rollout.is_current if own is None else thread in own
        pinned = run.releases.get(task.start.app)
        return is_heir and not self._is_served(pinned, task.spec.name, thread)

    def _is_served(self, release: str | None, node: str, thread: str) -> bool:
        return release in serving(self._rollout.present, self._release.app, node, thread)

    async def set_aside(self, delivery: Delivery) -> None:
        """For long, since any change among the replicas brings it back at once."""
        seconds, sequence = (
            min(self._lease * delivery.count, _LONGEST_WAIT),
            delivery.stored.sequence,
        )
        if earlier := self._aside.get(sequence):
            earlier[1].cancel()
        expiry = asyncio.get_running_loop().call_later(seconds, self._aside.pop, sequence, None)
        self._aside[sequence] = (delivery, expiry)
        await delivery.postpone(seconds)

    def _recall_soon(self) -> None:
        self._recalls.add(task := asyncio.create_task(self.recall()))
        task.add_done_callback(self._recalls.discard)

    async def recall(self) -> None:
        """Has every item that was set aside delivered again."""
        aside, self._aside = self._aside, {}
        for delivery, expiry in aside.values():
            expiry.cancel()
            with suppress(NatsError):
                await delivery.message.nak()
