"""One worker's attempt at one step, on the real log."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack

from handloom import models
from handloom.agents.environment import B, Environment, Pause
from handloom.agents.executor import perform
from handloom.agents.model_calls import LOST
from handloom.bus.memory import StoredMemory
from handloom.core.calls import Call, expiry
from handloom.core.guards import HaltedError, OverBudgetError, SupersededError, holds
from handloom.core.tasks import NodeTask
from handloom.core.thread import Proposal, Thread
from handloom.engine.packing import pack
from handloom.engine.thread_log import ThreadLog
from handloom.errors import StepError, UsageError
from handloom.signing import is_valid
from handloom.teams.function import timed_out
from handloom.teams.member import Node
from handloom.telemetry import traceparent_of
from handloom.user_code.calling import describe
from handloom.user_code.secrets import NO_SECRETS
from handloom.worker.host import Host
from handloom.worker.outlet import LiveOutlet
from handloom.worker.secrets import opened, without_secrets
from handloom.worker.streamer import Streamer
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.signatures import statement

logger = logging.getLogger(__name__)

LONGEST_SLEEP = 2.0
"""A longer back-off lets go of the worker, and is ended by a timer."""
TRIES_IN_GROUPS = 2
TRIES_ALONE = 2


class Attempt(Environment):
    def __init__(self, host: Host, log: ThreadLog, task: NodeTask) -> None:
        if not log.state.run:
            raise SupersededError
        super().__init__(host.app, log.id, log.state.run.id, task.path)
        self.heard = host.heard.setdefault(log, self.heard)
        self.began = time.monotonic()
        self._host, self._log, self._number = host, log, task.attempt + 1
        self._since = log.state.position
        self._topology = log.state.run.request.data.team
        self._scope: asyncio.Timeout | None = None
        self._cut = False
        self._streamer: Streamer | None = None
        self._usage = LOST
        self.secrets = NO_SECRETS
        self._writes_before: dict[str, Counter[str]] = {}
        self.checks_signatures = bool(host.bus.settings.answer_public_keys)
        self._own_text: Streamer | None = None
        self.outlet = self._outlet = LiveOutlet(self._commit, self._show)

    @property
    def thread(self) -> Thread:
        return self._log.state

    @property
    def is_superseded(self) -> bool:
        task = self.thread.task(self.run_id, self.path)
        return not isinstance(task, NodeTask) or not holds(task, self._number, self._host.id)

    @property
    def must_stop(self) -> bool:
        task = self.thread.task(self.run_id, self.path)
        return not task or bool(task.halt and task.halt.fact.interrupt)

    def interrupt(self) -> None:
        if self._scope and not self._scope.expired():
            self._cut = True
            self._scope.reschedule(0)

    async def conclude(self, node: Node, *, suspect: bool) -> None:
        """Returns with nothing owed on a confirmed tail, whatever became of the step."""
        try:
            async with AsyncExitStack() as step:
                try:
                    await self._conclude(node, suspect, step)
                except HaltedError:
                    await self._end("", "")
        except SupersededError:
            await self._log.append_owed()
        finally:
            if self._own_text:
                self._own_text.close()
            # The outlet refers back to this, and the cycle would keep the whole thread in memory.
            del self.outlet, self._outlet

    async def _conclude(self, node: Node, suspect: bool, step: AsyncExitStack) -> None:
        if self.task.halt:
            raise HaltedError
        try:
            if suspect:
                await self._suspect()
            if place := self.run.request.data.secrets:
                self.secrets = await opened(self._host, self.thread_id, place)
                await step.enter_async_context(self.secrets.in_use())
            await self.record(await self._perform(node))
        except (HaltedError, SupersededError):
            raise
        except Pause as pause:
            await self.record(facts.Suspended(seconds=pause.seconds))
        except (StepError, OverBudgetError) as error:
            await self._end(error.reason, describe(error))
        except (Exception, asyncio.CancelledError) as error:
            # User code may leak a cancellation that was never aimed at this task.
            if (current := asyncio.current_task()) and current.cancelling():
                raise
            logger.warning("%s failed.", self.path, exc_info=not isinstance(error, UsageError))
            await self._end("error", f"{node.name}: {describe(error)}")

    async def _suspect(self) -> None:
        if self.task.suspicions > TRIES_IN_GROUPS + TRIES_ALONE:
            raise StepError(
                "poison",
                f"Workers died each time they ran {self.path}, {TRIES_ALONE} times with no other "
                "suspect beside it. Find what kills them, such as too little memory, and retry.",
            )
        await self.record(facts.Suspected())

    async def _perform(self, node: Node) -> facts.Outcome:
        scope = self._scope = asyncio.timeout(node.timeout)
        try:
            async with scope:
                with self._host.telemetry.within(traceparent_of(self.run, self.task.start.key)):
                    return await perform(node, self)
        except TimeoutError:
            if not scope.expired():
                raise
            # A halted task refuses the pause, and a draining worker's goes to another replica.
            raise (Pause() if self._cut else timed_out(node.name, node.timeout or 0)) from None
        finally:
            self._scope = None

    async def _end(self, reason: str, detail: str) -> None:
        """Ends the task with no answer. It keeps partial text, and leaves no call open."""
        # A record that was interrupted may still be on its way.
        await self._log.append_owed()
        task = self.task
        if task.halt:
            reason, detail = task.halt.fact.reason, task.halt.fact.detail
        elif not reason:
            # The run has ended and been retried since this attempt was halted.
            raise SupersededError
        if not task.calls:
            partial = None
            if task.model_call and self._streamer and (text := self._streamer.text):
                model = task.model_call.data.model
                partial = task.sign(Message(role="assistant", text=text, failed=True, model=model))
            usage = self._usage if task.model_call else None
            await self.record(
                facts.Failed(reason=reason, detail=detail, message=partial, usage=usage)
            )
            return
        if not task.halt:
            await self.record(
                facts.Halted(status="failed", reason=reason, detail=detail, interrupt=True)
            )
        await self.record(facts.Abandoned())

    async def record(self, fact: facts.Fact) -> None:
        if self._host.draining and isinstance(fact, facts.ModelStarted | facts.ToolStarted):
            raise Pause
        if isinstance(fact, facts.ModelStarted):
            # An interruption may come between the announcement and the call.
            self._streamer, self._usage = None, LOST
        await self._outlet.flush()
        await self._commit(fact)

    async def _commit(self, fact: facts.Fact) -> None:
        if self.secrets:
            fact = await without_secrets(fact)
        fact = await pack(fact, self.thread_id, self._topology, self._host.bus.blobs)
        await self._log.commit(
            Proposal(
                self.run_id,
                self.path,
                fact,
                self._number,
                self._host.id,
                release=self._host.release,
                since=self._since,
            )
        )

    def _show(self, text: str) -> None:
        if not self._own_text and (task := self.thread.task(self.run_id, self.path)):
            where = {"agent": task.spec.name, "namespace": task.start.namespace, "model": ""}
            blank = Delta(run=self.run_id, task=self.path, call=0, offset=0, text="", **where)
            self._own_text = self._streamer_of(blank)
        if self._own_text:
            self._own_text.add(text)

    def _streamer_of(self, blank: Delta) -> Streamer:
        return Streamer(self._host.bus, self.thread_id, blank)

    def is_signed(self, asked: Event[facts.Asked], answer: Event[facts.Answered]) -> bool:
        bus, fact = self._host.bus, answer.data
        # Any worker may reject a request that has expired, and it has no key.
        if fact.decision == "reject" and (expires := expiry(asked)) and expires <= bus.clock.now():
            return True
        signed = statement(bus.settings.tenant, self.thread_id, asked, fact)
        return is_valid(bus.settings.answer_public_keys, signed, fact.signature)

    def memory(self, user: str, *, private: bool) -> StoredMemory:
        return StoredMemory(self._host.bus, self.app.name, user, self.thread_id, private=private)

    async def load(self, value: B) -> B:
        return await self._host.bus.blobs.load(self.thread_id, value)

    async def load_all(self, name: str, values: Sequence[B]) -> Sequence[B]:
        return await self._host.bus.blobs.load_all(self.thread_id, name, values)

    async def complete(
        self, model: models.Model, prompt: models.Prompt, *, shown: bool
    ) -> models.Completion:
        if not (call := self.task.model_call):
            raise SupersededError
        streamer = self._streamer = self._streamer_of(Delta.of(call, 0, "")) if shown else None
        self._host.telemetry.prompted(call.id, prompt.system, prompt.messages)
        try:
            completion = await models.complete(model, prompt, streamer.add if streamer else None)
        finally:
            if streamer:
                streamer.close()
        self._usage = completion.usage
        return completion

    async def invoke(self, call: Call, effect: Callable[[], Awaitable[Message]]) -> Message:
        # A call that is tried again numbers its writes to memory as its first try did.
        first = self._writes_before.setdefault(call.key, Counter(self.memory_writes[call.key]))
        self.memory_writes[call.key].clear()
        self.memory_writes[call.key].update(first)
        with self._host.telemetry.within(traceparent_of(self.run, call.key)):
            return await effect()

    async def back_off(self, model: models.Model, seconds: float, *, shared: bool = False) -> None:
        backoff = self._host.backoff
        if shared:
            await backoff.share(model, seconds)
        while seconds := max(seconds, backoff.remaining(model)):
            if seconds > LONGEST_SLEEP:
                raise Pause(seconds)
            await asyncio.sleep(seconds)
            seconds = 0
