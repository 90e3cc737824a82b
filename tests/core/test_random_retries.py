"""Wherever a deadline falls, a retry gives the undisturbed result. SEEDS=2000 looks further."""

import os
from datetime import timedelta
from random import Random

import pytest

from handloom.core.thread import Proposal
from handloom.teams.app import App
from handloom.user_code import calling
from handloom_contracts import facts
from handloom_contracts.topology import Budget
from tests.core.random_teams import PATTERNS, Builder
from tests.core.simulation import Simulation
from tests.core.test_random_teams import fails_fast, inline, of_kind, results, simulate

SEEDS = int(os.environ.get("SEEDS", 45))


class Late(Simulation):
    """The deadline passes at position `late_at`, and a person retries the run."""

    late_at = None

    def _deliver(self):
        if self.late_at and len(self.events) >= self.late_at and self.state.run:
            self.late_at, self.now = None, self.now + timedelta(days=1)
        super()._deliver()

    def _answer(self):
        ended = self.events[-1]
        if self.state.retryable and ended.data.reason == "deadline" and not self._workers:
            self.tell(Proposal(ended.run, ended.task, facts.RetryRequested()))
            return True
        return super()._answer()


@pytest.mark.timeout(120 + SEEDS)
async def test_a_retry_after_a_deadline_anywhere_repeats_no_effect(monkeypatch):
    monkeypatch.setattr(calling, "in_background", inline)
    retried = 0
    for seed in range(SEEDS):
        print("seed", seed)
        calm, builder = await simulate(seed), Builder(seed)
        app = App("app", [builder.team(PATTERNS[seed % len(PATTERNS)], depth=2)])
        [(name, team)] = app.teams.items()
        app.teams[name] = team.model_copy(update={"budget": Budget(seconds=3600)})
        late = Late(app, seed, mishaps=0.02)
        calls = of_kind(calm.events, facts.ToolStarted | facts.Delegated | facts.Asked)
        late.late_at = Random(seed).choice(calls or calm.events).position
        for task in ("first", "second"):
            await late.run(task)

        assert set(builder.charges.values()) <= {1}, "a tool that is not idempotent ran twice"
        if not fails_fast(calm.events):
            assert results(late) == results(calm)
            retried += len(of_kind(late.events, facts.RetryRequested))
    assert retried > SEEDS / 2
