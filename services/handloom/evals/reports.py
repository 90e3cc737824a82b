"""What an eval found, and how it differs from an earlier one."""

import json
import os
from collections.abc import Sequence
from math import sqrt
from pathlib import Path
from statistics import fmean, variance
from typing import Any, Literal, Self

from pydantic import ValidationError

from handloom.client.history.files import replacing
from handloom.errors import UsageError, problems
from handloom_contracts.values import Value

Change = Literal["regressed", "improved", "noisy", "same", "new", "missing"]


class Trial(Value):
    """One try of one case."""

    case: str
    status: str
    output: Any
    scores: dict[str, float]
    """From 0 to 1, by the scorer's name."""
    notes: dict[str, str]
    unanswered: list[str]
    """The calls that had neither a record nor a stub, and so were given an error."""
    cost: float
    unpriced_calls: int
    seconds: float

    @property
    def passed(self) -> bool:
        return all(score == 1 for score in self.scores.values())


class Figures(Value):
    """The means of one case's trials."""

    score: float
    cost: float
    seconds: float


class Difference(Value):
    case: str
    change: Change
    scorers: list[str]
    """Those whose scores changed in that way."""
    before: Figures | None
    after: Figures | None


class Comparison(Value):
    """Two evals, case by case."""

    cases: list[Difference]

    @property
    def regressions(self) -> list[str]:
        return [each.case for each in self.cases if each.change == "regressed"]

    @property
    def improvements(self) -> list[str]:
        return [each.case for each in self.cases if each.change == "improved"]


class Report(Value):
    """Every trial of an eval."""

    trials: list[Trial]
    skipped: int = 0
    """How many trials the budget had no room for."""
    cost: float = 0
    """In US dollars, with judges and the trials that the budget cut short."""

    @property
    def failures(self) -> list[str]:
        """The cases in which a trial scored less than 1."""
        return list(dict.fromkeys(trial.case for trial in self.trials if not trial.passed))

    def by_case(self) -> dict[str, list[Trial]]:
        cases: dict[str, list[Trial]] = {}
        for trial in self.trials:
            cases.setdefault(trial.case, []).append(trial)
        return cases

    def compare(self, baseline: "Report") -> Comparison:
        before, after = baseline.by_case(), self.by_case()
        names = dict.fromkeys([*after, *before])
        return Comparison(cases=[_compared(n, before.get(n, []), after.get(n, [])) for n in names])

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.model_validate(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}. Save an eval first.") from None
        except ValueError as error:
            cause = problems(error) if isinstance(error, ValidationError) else error
            raise UsageError(f"{path} is not a saved eval ({cause}). Save one again.") from None


def figures_of(trials: Sequence[Trial]) -> Figures:
    return Figures(
        score=fmean(fmean(trial.scores.values()) for trial in trials),
        cost=fmean(trial.cost for trial in trials),
        seconds=fmean(trial.seconds for trial in trials),
    )


def _compared(case: str, before: list[Trial], after: list[Trial]) -> Difference:
    """Each scorer is judged alone, so that a gain in one hides no loss in another."""
    change: Change = "same" if before and after else "new" if after else "missing"
    changes = {
        name: _change([t.scores[name] for t in before], [t.scores[name] for t in after])
        for name in (after[0].scores if before and after else ())
        if name in before[0].scores
    }
    worst_first: tuple[Change, ...] = ("regressed", "improved", "noisy")
    change = next((each for each in worst_first if each in changes.values()), change)
    return Difference(
        case=case,
        change=change,
        scorers=[name for name, each in changes.items() if each == change != "same"],
        before=figures_of(before) if before else None,
        after=figures_of(after) if after else None,
    )


def _change(before: list[float], after: list[float]) -> Change:
    """A difference counts if it is more than twice its standard error."""
    error = sqrt(sum(variance(each) / len(each) for each in (before, after) if len(each) > 1))
    if abs(gain := fmean(after) - fmean(before)) > 2 * error + 1e-9:
        return "improved" if gain > 0 else "regressed"
    return "noisy" if error else "same"
