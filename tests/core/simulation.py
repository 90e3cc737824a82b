"""The real core and the real nodes, under a shell whose every mishap comes from a seed.

As on NATS, an append succeeds only on the tail that it was planned on, and an addressed event is
delivered until it is acknowledged. Each delivery goes to a new worker, which may die at any await.
"""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from itertools import count
from random import Random

from handloom.agents.environment import Environment, Pause
from handloom.agents.executor import perform
from handloom.core import guards
from handloom.core.decide import decide
from handloom.core.drafting import Stamp, draft, draft_owed
from handloom.core.fold import fold
from handloom.core.thread import Proposal, Thread
from handloom.errors import ConflictError, StepError
from handloom_contracts import facts
from handloom_contracts.events import decode
from handloom_contracts.messages import Message, Usage
from tests.core.random_teams import answer

MOST_EVENTS = 20_000


class Simulation:
    id = "thread"

    def __init__(self, app, seed, *, mishaps=0.0, cancel_at=None):
        """`mishaps` is the chance of a crash, and of a repeated delivery, at each append."""
        self.app, self.dice, self.mishaps, self.cancel_at = app, Random(seed), mishaps, cancel_at
        self.events, self.state = [], Thread()
        self.counts = Counter()
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self._ids = (f"{number:032x}" for number in count(1))
        self._unacknowledged, self._workers = {}, {}

    async def run(self, task):
        """Until the thread rests, with a person who answers whatever is asked."""
        [team] = self.app.teams.values()
        message = Message(role="user", text=task)
        request = facts.RunRequested(app="app", team=team, message=message, max_steps=20_000)
        self.tell(Proposal(task, team.name, request))
        await self.settle()

    async def settle(self):
        try:
            while self._unacknowledged or self._workers or self._answer() or await self._wait():
                self._deliver()
                await asyncio.sleep(0)
                if (run := self.state.run) and len(self.events) >= (self.cancel_at or MOST_EVENTS):
                    assert self.cancel_at, "the run does not end"
                    self.cancel_at = None
                    self.tell(Proposal(run.id, run.root.path, facts.CancelRequested()))
                if self.dice.random() < self.mishaps:
                    self._answer()
        finally:
            for worker in self._workers:
                worker.cancel()

    def tell(self, proposal):
        """A client's one append, after which it dies."""
        guards.admit(self.state, proposal, self.now)
        self._append(draft(self.state, proposal, self._stamp())[0])

    async def commit(self, proposal=None):
        """Appends what is owed, the proposal, and what is owed then, one event at a time."""
        while True:
            await self.dawdle()
            drafts, own = list(draft_owed(self.state, self._stamp())), None
            if proposal and not drafts:
                guards.admit(self.state, proposal, self.now)
                own, owed = draft(self.state, proposal, self._stamp())
                drafts = [own, *draft_owed(own.after, self._stamp(), owed)]
            if not drafts:
                return
            for each in drafts:
                if each.event.position != len(self.events) + 1:
                    self.counts["lost races"] += 1
                    break
                self._append(each)
                proposal = None if each is own else proposal
                await self.dawdle()

    async def dawdle(self):
        for _ in range(self.dice.choice([1, 1, 2, 9]) if self.mishaps else 0):
            await asyncio.sleep(0)

    def _stamp(self):
        return Stamp(self.id, "test", self.now, self._ids.__next__)

    def _append(self, appended):
        event = decode(appended.event.encode())
        self.events.append(event)
        self.state = appended.after
        if event.to:
            self._unacknowledged[event.position] = event
        if self._workers and self.dice.random() < self.mishaps:
            self.counts["crashes"] += 1
            self.dice.choice(list(self._workers)).cancel()
            self.state = fold(self.events)
            assert decide(self.state) == decide(appended.after), "the stored log owes otherwise"
        if self.dice.random() < self.mishaps:
            self.counts["repeats"] += 1
            self._start(self.dice.choice([each for each in self.events if each.to][-6:]))

    def _deliver(self):
        for worker in [worker for worker in self._workers if worker.done()]:
            del self._workers[worker]
            if not worker.cancelled():
                worker.result()
        held = set(self._workers.values())
        if waiting := [item for at, item in self._unacknowledged.items() if at not in held]:
            self._start(self.dice.choice(waiting))

    def _start(self, item):
        self._workers[asyncio.create_task(self._work(item))] = item.position

    async def _work(self, item):
        if task := self.state.work(item):
            await SimulatedStep(self, task, next(self._ids)).conclude()
        await self.commit()
        if not self.state.work(item):
            self._unacknowledged.pop(item.position, None)

    def _answer(self):
        for asked in self.state.run.requests() if self.state.run else ():
            approval = asked.data.kind == "approval"
            fact = facts.Answered(
                request=asked.data.request,
                decision="approve" if approval else "reply",
                by="person",
                message=None if approval else Message(role="user", text="charged"),
            )
            try:
                self.tell(Proposal(asked.run, asked.task, fact))
            except ConflictError:
                continue
            return True
        return False

    async def _wait(self):
        """Moves the clock to the next timer, if there is one."""
        if not self.state.alarms:
            return False
        self.now = min(self.state.alarms)[0]
        await self.commit()
        return True


class SimulatedStep(Environment):
    def __init__(self, simulation, task, worker):
        super().__init__(simulation.app, simulation.id, simulation.state.run.id, task.path)
        self._simulation = simulation
        self._fence = {"attempt": task.attempt + 1, "worker": worker, "since": self.thread.position}

    @property
    def thread(self):
        return self._simulation.state

    async def conclude(self):
        try:
            try:
                await self._perform()
            except guards.HaltedError:
                await self._simulation.commit()
                # Meanwhile the run may have ended and been retried.
                if halt := self.task.halt:
                    await self._fail(halt.fact.reason, halt.fact.detail)
        except guards.SupersededError:
            pass

    async def _perform(self):
        if self.task.halt:
            raise guards.HaltedError
        try:
            await self.record(await perform(self.app.nodes[self.task.spec.name], self))
        except Pause as pause:
            await self.record(facts.Suspended(seconds=pause.seconds))
        except StepError as error:
            await self._fail(error.reason, str(error))
        except ValueError as error:
            if error.args != ("unlucky",):
                raise
            await self._fail("error", str(error))

    async def _fail(self, reason, detail):
        usage = Usage(model_calls=1) if self.task.model_call else None
        failed = facts.Failed(reason=reason, detail=detail, usage=usage)
        await self.record(facts.Abandoned() if self.task.calls else failed)

    async def record(self, fact):
        await self._simulation.commit(Proposal(self.run_id, self.path, fact, **self._fence))

    async def load(self, value):
        return value

    async def complete(self, model, prompt, *, shown):
        await self._simulation.dawdle()
        return answer(prompt)

    async def invoke(self, call, effect):
        result = await effect()
        await self._simulation.dawdle()
        return result

    async def back_off(self, model, seconds, *, shared=False):
        assert not seconds, "the simulated model never fails"
