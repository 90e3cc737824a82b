"""Writes threads with no worker, and says what the read model should hold for them."""

import asyncio
import itertools
import secrets
from datetime import UTC, datetime

from handloom import RoundRobin, node
from handloom.core.drafting import Stamp, draft, draft_owed
from handloom.core.fold import fold
from handloom.core.guards import admit
from handloom.core.tasks import NodeTask
from handloom.core.thread import Proposal, Thread
from handloom.core.views.results import result_of
from handloom_contracts import facts
from handloom_contracts.messages import Message, Usage


@node
def echo(ctx):
    return "unused"


def spec(name="relay", turns=1):
    return RoundRobin(name, [echo], max_turns=turns).spec()


class Script:
    """One thread's events, as the core would draft them."""

    def __init__(self, thread, now=None):
        self.id, self.now = thread, now
        self.state, self.events, self.stored, self.sequence = Thread(), [], 0, 0
        self._numbers = itertools.count(1)

    def add(self, run, task, fact, with_owed=True):
        node = self.state.task(run, task)
        attempt = (node.attempt or 1) if isinstance(node, NodeTask) else None
        proposal = Proposal(run, task, fact, attempt, attempt and (node.worker or "worker"))
        admit(self.state, proposal, self.now or datetime.now(UTC))
        stamp = Stamp(
            self.id, "/test", self.now or datetime.now(UTC), lambda: secrets.token_hex(16)
        )
        first, owed = draft(self.state, proposal, stamp)
        for each in [first, *(draft_owed(first.after, stamp, owed) if with_owed else ())]:
            self.events.append(each.event)
            self.state = each.after
        return self

    def request(self, text, team, if_busy="queue", with_owed=True):
        message = Message(role="user", text=text)
        fact = facts.RunRequested(
            app="app", team=team, message=message, max_steps=1000, if_busy=if_busy
        )
        return self.add(f"run{next(self._numbers)}", team.name, fact, with_owed)

    @property
    def nodes(self):
        tasks = self.state.run.tasks.values() if self.state.run else ()
        return sorted((t for t in tasks if isinstance(t, NodeTask)), key=lambda t: t.path)

    def step(self, fact):
        return self.add(self.state.run.id, self.nodes[0].path, fact)

    def reply(self, text):
        return self.step(facts.Replied(message=Message(role="assistant", text=text)))

    def ask(self, text):
        question, key = Message(role="assistant", text=text), self.nodes[0].start.key
        self.step(facts.Asked(request=key[:8], kind="question", call=key, message=question))
        return self.step(facts.Suspended())

    async def store(self, bus):
        if new := self.events[self.stored :]:
            self.sequence, _ = await bus.log.append(new, self.sequence)
            self.stored = len(self.events)
        return self


async def finished(bus, thread, task="Begin.", output="Done.", team="relay", now=None):
    return await Script(thread, now).request(task, spec(team)).reply(output).store(bus)


async def everything(client):
    """All that queries can tell."""
    threads = (await client.threads(limit=500)).items
    ids = [thread.thread_id for thread in threads]
    runs = dict(zip(ids, await asyncio.gather(*map(client.runs, ids)), strict=True))
    return threads, runs, (await client.inbox(limit=500)).items


def expected_runs(events):
    """From the core's fold and a run's result, which do not use the projector's reducer."""
    state, runs = fold(events), []
    steered = {e.data.request for e in events if isinstance(e.data, facts.Steered)}
    for request in (e for e in events if isinstance(e.data, facts.RunRequested)):
        own = [e for e in events if e.run == request.run]
        result = result_of(own)
        status, reason, output = result.status, result.stop_reason, result.output or ""
        usage = result.usage
        if state.run and state.run.id == request.run:
            status = "waiting" if state.run.paused else "running"
        elif request in state.queue:
            status = "queued"
        elif request.run in steered:
            status = "steered"
        if status not in ("completed", "incomplete", "failed", "cancelled"):
            reason = output = ""
        # A running run's open calls may yet be answered, so the two count them differently.
        calls = None if status == "running" else (usage.model_calls, usage.unpriced_calls)
        trace = request.traceparent.split("-")[1]
        title = request.data.message.text
        runs.append((request.run, status, reason, title, output, trace, usage.cost, calls))
    return runs


def as_expected(run):
    usage = run.usage
    calls = None if run.status == "running" else (usage.model_calls, usage.unpriced_calls)
    told = run.stop_reason, run.title, run.output, run.trace_id
    return run.run_id, run.status, *told, usage.cost, calls


def expected_thread(events):
    state = fold(events)
    if state.run or state.queue:
        status = "waiting" if state.run and state.run.paused else "running"
    else:
        status = [e.data.status for e in events if isinstance(e.data, facts.RunEnded)][-1]
    used = sum((e.data.usage for e in events if getattr(e.data, "usage", None)), Usage())
    return status, state.position, events[-1].time, len(state.seen), used.cost, used.tokens
