"""No order of arrival, repeated delivery or crash changes a result. SEEDS=2000 looks further."""

import os
from collections import Counter
from random import Random

import pytest

from handloom.core.tasks import key_of, parent_path
from handloom.core.views.results import result_of
from handloom.teams.app import App
from handloom.user_code import calling
from handloom_contracts import facts
from tests.core.random_teams import PATTERNS, Builder
from tests.core.simulation import Simulation

SEEDS = int(os.environ.get("SEEDS", 90))
RUNS = ("first", "second")


async def inline(work):
    return work()


@pytest.fixture(autouse=True)
def _no_threads(monkeypatch):
    """Reducers run in threads, whose timing no seed could repeat."""
    monkeypatch.setattr(calling, "in_background", inline)


async def simulate(seed, **mishaps):
    builder = Builder(seed)
    team = builder.team(PATTERNS[seed % len(PATTERNS)], depth=2)
    simulation = Simulation(App("app", [team]), seed, **mishaps)
    for task in RUNS:
        await simulation.run(task)
    check_the_log(simulation.events)
    assert set(builder.charges.values()) <= {1}, "a tool that is not idempotent ran twice"
    return simulation


def of_kind(events, kind):
    return [event for event in events if isinstance(event.data, kind)]


def check_the_log(log):
    for run in RUNS:
        events = [event for event in log if event.run == run]
        assert of_kind(events, facts.RunEnded) == events[-1:], "one ending, and it is last"

        opened = {event.data.next.task for event in events if event.data.next}
        opened |= {event.task for event in of_kind(events, facts.TeamStarted)}
        ended = Counter(event.task for event in of_kind(events[:-1], facts.Outcome))
        assert ended == Counter(opened), "one outcome for each task"

        replies = of_kind(events, facts.ModelReplied)
        made = [key_of(event.id, call.id) for event in replies for call in event.data.message.calls]
        finished = Counter(event.data.call for event in of_kind(events, facts.ToolFinished))
        assert finished == Counter(made), "one result for each call"

        holders = {}
        for event in of_kind(events, facts.Journal):
            attempt, worker = holders.get(event.task, (0, None))
            holders[event.task] = event.attempt, event.worker
            assert event.attempt > attempt or event.worker == worker, "a superseded worker wrote"

        for cancel in of_kind(events, facts.CancelRequested):
            later = [event for event in events if event.position > cancel.position]
            assert not of_kind(later, facts.ModelStarted | facts.ToolStarted), "work after a cancel"
            assert events[-1].data.status == "cancelled"


def results(simulation):
    found = []
    for run in RUNS:
        result = result_of([event for event in simulation.events if event.run == run])
        # A delegate's number says when it was started, which depends on timing.
        teams = sorted(repr(team.model_dump(exclude={"task"})) for team in result.teams)
        found.append((result.status, result.stop_reason, result.output, result.outputs, teams))
    return found, simulation.state.carryover.progress.state


def fails_fast(events):
    """A failure that cuts off its siblings leaves whatever they had done by then."""
    optional = {}
    for event in events:
        if isinstance(fact := event.data, facts.FannedOut) and len(fact.orders) > 1:
            optional[event.task] = fact.orders[0].optional
        failed = isinstance(fact, facts.Failed) or getattr(fact, "status", "") == "failed"
        if failed and not optional.get(parent_path(event.task), True):
            return True
    return False


@pytest.mark.timeout(120 + SEEDS)
async def test_a_disturbed_run_gives_the_undisturbed_result():
    counts = Counter()
    for seed in range(SEEDS):
        print("seed", seed)
        calm = await simulate(seed)
        rough = await simulate(seed, mishaps=min(0.15, 20 / len(calm.events)))
        if not fails_fast(calm.events):
            assert results(rough) == results(calm)
            counts["compared"] += 1
        counts += rough.counts + Counter(event.data.type for event in rough.events)
    print(counts)
    assert counts["compared"] > 0.8 * SEEDS
    tried = ["crashes", "repeats", "lost races", "delegated", "handed_off", "merged", "asked"]
    assert all(counts[each] > SEEDS / 5 for each in tried)


@pytest.mark.timeout(120 + SEEDS)
async def test_a_cancel_anywhere_closes_every_task_and_call():
    cancelled = 0
    for seed in range(SEEDS):
        print("seed", seed)
        events, dice = (await simulate(seed, mishaps=0.03)).events, Random(seed)
        # The same seed gives the same log, so a cancel can be aimed at a call under way.
        for moments in filter(None, (events[:-1], of_kind(events, facts.ToolStarted))):
            simulation = await simulate(seed, mishaps=0.03, cancel_at=dice.choice(moments).position)
            cancelled += len(of_kind(simulation.events, facts.CancelRequested))
    assert cancelled > SEEDS
