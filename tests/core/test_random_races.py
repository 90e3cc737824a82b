"""People and clocks act at random moments, and no effect is repeated. SEEDS=2000 looks further."""

import os
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest

import handloom as h
from handloom.core.fold import fold
from handloom.core.forking import calls_in_doubt
from handloom.core.guards import AlreadyRecordedError
from handloom.core.thread import Proposal
from handloom.teams.app import App
from handloom.teams.control_tools import Waiting
from handloom.user_code import calling
from handloom_contracts import facts
from handloom_contracts.messages import Message
from tests.core.random_teams import PATTERNS, Builder
from tests.core.simulation import Simulation
from tests.core.test_random_teams import inline, of_kind

SEEDS = int(os.environ.get("SEEDS", 135))
MOST_THREADS = 4
WAIT = timedelta(seconds=60)


class Bank(Builder):
    """Its teams' charges are kept as (thread, key, task). One over "7" needs an approval."""

    def __init__(self, seed):
        super().__init__(seed)
        self.made = []

        async def charge(task: str, ctx: h.Context) -> str:
            """Not safe to repeat."""
            self.made.append((ctx.thread_id, ctx.idempotency_key, task))
            return "charged"

        later = h.tool(name="charge_later", approval=True, background=True, approval_timeout=60)
        self.tools = [
            h.tool(approval=lambda arguments: arguments["task"] > "7", approval_timeout=60)(charge),
            later(charge),
            Waiting("wait_for_parcel", "", "parcel", WAIT.seconds),
        ]

    def function(self):
        return h.Agent(self.name("agent"), "gpt-6-luna", tools=self.tools)


class Meddled(Simulation):
    """After any append, someone may answer, signal, cancel, retry or fork, or time may pass.

    Nobody lets a call of unknown outcome run again, since that would be a repeat by choice.
    """

    def __init__(self, app, seed, threads):
        super().__init__(app, f"{seed} {len(threads)}", mishaps=0.03)
        self.id, self._ids = str(len(threads)), map("{:032x}".format, count(len(threads) << 32))
        self.seed, self.threads, self.inherited, self.retries = seed, threads, set(), 3
        threads.append(self)

    async def dawdle(self):
        if self.dice.random() < 0.15:
            odds = {self._answer: 40, self._pass_time: 5, self._signal: 5, self._withdraw: 25}
            odds |= {self._fork: 4, self._retry: 20, self._cancel: 0.5}
            self.dice.choices(list(odds), list(odds.values()))[0]()
        await super().dawdle()

    async def _wait(self):
        if self.state.run and self.dice.random() < 0.5:
            self._signal()
            return True
        return await super()._wait()

    def started(self):
        """The calls that this thread has announced, or that its sources had when it was made."""
        return self.inherited | {e.data.call for e in of_kind(self.events, facts.ToolStarted)}

    def _try(self, run, task, fact):
        with suppress(h.ConflictError, AlreadyRecordedError):
            self.tell(Proposal(run, task, fact))
            return True
        return False

    def _answer(self):
        if not (requests := self.state.requests()):
            return self._retry()
        asked = self.dice.choice(requests)
        decision, message = self.dice.choice(["approve"] * 4 + ["reject"]), None
        if asked.data.kind != "approval":
            decision, message = "reply", Message(role="user", text="charged")
        elif decision == "approve" and self.dice.random() < 0.3:
            message = Message(role="user", data={"task": f"edited at {len(self.events)}"})
        fact = facts.Answered(
            request=asked.data.request, decision=decision, by="person", message=message
        )
        return self._try(asked.run, asked.task, fact)

    def _pass_time(self):
        self.now += timedelta(seconds=self.dice.choice([1, 59, 59, 60, 60, 3600]))

    def _signal(self):
        """Often just as a wait runs out, and now and then with the id of an earlier one."""
        if run := self.state.run:
            if self.state.alarms and self.dice.random() < 0.5:
                edge = min(self.state.alarms)[0] - timedelta(seconds=self.dice.randrange(2))
                self.now = max(self.now, edge)
            name = f"parcel {self.dice.randrange(12)}"
            fact = facts.Signalled(name="parcel", id=name, message=Message(role="user", text=name))
            self._try(run.id, run.root.path, fact)

    def _withdraw(self):
        for request_id in list(self.state.pending)[:1]:
            self._try("", "", facts.Withdrawn(request=request_id, by="person"))

    def _cancel(self):
        if run := self.state.run:
            self._try(run.id, run.root.path, facts.CancelRequested())

    def _retry(self):
        if not (run := self.state.retryable) or not self.retries:
            return False
        self.retries -= 1
        return self._try(run.id, run.root.path, facts.RetryRequested())

    def _fork(self):
        if len(self.threads) == MOST_THREADS:
            return
        fork = Meddled(self.app, self.seed, self.threads)
        position = max(1, len(self.events) - self.dice.randrange(12))
        copied = {"thread": fork.id, "origin": self.id}
        fork.events = [event.model_copy(update=copied) for event in self.events[:position]]
        fork.state, fork.now, fork.inherited = fold(fork.events), self.now, self.started()
        in_doubt, ask_first = calls_in_doubt(self.events, position), self.dice.random() < 0.5
        fork.tell(Proposal("", "", facts.Forked(in_doubt=in_doubt, ask_first=ask_first)))


def check(thread, made):
    own = [event for event in thread.events if event.origin is None]
    keys = [key for key, _ in made]
    assert len(set(keys)) == len(keys), "a charge was made twice"
    assert not thread.inherited.intersection(keys), "a fork repeated its source's charge"

    asked = {event.data.request: event.data for event in of_kind(thread.events, facts.Asked)}
    latest, at_start = {}, {}
    for event in thread.events:
        if isinstance(event.data, facts.Answered):
            latest[asked[event.data.request].call] = event
        elif isinstance(event.data, facts.ToolStarted):
            at_start[event.data.call] = latest.get(event.data.call)
    for key, task in made:
        if not (answer := at_start[key]):
            assert task <= "7", "a charge was made with no approval"
            assert not thread.state.fork.ask_first, "a fork did not ask"
            continue
        assert answer.data.decision == "approve", "a rejected or expired charge was made"
        assert answer in own or not thread.state.fork.ask_first, "a fork did not ask"
        agreed = answer.data.message or asked[answer.data.request].message
        assert task == agreed.data["task"], "a charge was not made as it was approved"
    for request in of_kind(own, facts.Asked):
        assert bool(request.data.forked_from) == (thread.id != "0")


def check_waits(events, counts):
    """A signal and a timeout never both win, and never both lose. Each signal is used once."""
    waits, unused, takers = {}, {}, {}
    for event in events:
        match fact := event.data:
            case facts.WaitStarted():
                waits[fact.call] = event.time + WAIT
            case facts.Signalled():
                assert fact.id not in unused.keys() | takers.keys(), "a repeat was stored"
                unused[fact.id] = event
            case facts.ToolFinished() if fact.call in waits and not fact.message.failed:
                assert takers.setdefault(fact.message.text, fact.call) == fact.call, "used twice"
                if signal := unused.pop(fact.message.text, None):
                    assert (signal.run, signal.time < waits[fact.call]) == (event.run, True)
                    counts["signal won"] += 1
            case facts.ToolFinished() if fact.message.text.startswith("Timed out"):
                assert fact.call not in takers.values(), "both won"
                assert event.time >= waits[fact.call], "a wait ended early"
                kept = [each.time for each in unused.values() if each.run == event.run]
                assert all(time >= waits[fact.call] for time in kept), "a timely signal lost"
                counts["timeout won a race"] += bool(kept)


@pytest.mark.slow
@pytest.mark.timeout(120 + SEEDS)
async def test_no_race_repeats_an_effect_or_makes_one_without_its_approval(monkeypatch):
    monkeypatch.setattr(calling, "in_background", inline)
    counts = Counter()
    for seed in range(SEEDS):
        print("seed", seed)
        bank, threads = Bank(seed), []
        app = App("app", [bank.team(PATTERNS[seed % len(PATTERNS)], depth=1)])
        [(name, team)] = app.teams.items()
        app.teams[name] = team.model_copy(update={"budget": h.Budget(seconds=3600)})
        await Meddled(app, seed, threads).run("Go.")
        for thread in threads:
            await thread.settle()
            check(thread, [(key, task) for where, key, task in bank.made if where == thread.id])
            own = [event.data for event in thread.events if event.origin is None]
            counts.update(fact.by if fact.type == "answered" else fact.type for fact in own)
            counts["in doubt"] += len(thread.state.fork.in_doubt)
            counts["resumed"] += sum(isinstance(fact, facts.Called) for fact in own)
            assert not thread.state.run, "a run did not end"
        check_waits(threads[0].events, counts)
        counts["charges"] += len(bank.made)
    print(counts)
    tried = ["charges", "person", "timeout", "in doubt", "retry_requested", "cancel_requested"]
    tried += ["signal won", "timeout won a race", "resumed", "withdrawn"]
    assert [each for each in tried if counts[each] < SEEDS / 12] == []
