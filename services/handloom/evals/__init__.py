"""Tries today's agents on past threads and written cases, with nothing real behind their tools."""

from handloom.evals.cases import Case
from handloom.evals.reports import Comparison, Report, Trial
from handloom.evals.running import evaluate, evaluate_async
from handloom.evals.scorers import (
    Score,
    called,
    completed,
    judge,
    not_called,
    route,
    says,
    state_is,
)

__all__ = [
    "Case",
    "Comparison",
    "Report",
    "Score",
    "Trial",
    "called",
    "completed",
    "evaluate",
    "evaluate_async",
    "judge",
    "not_called",
    "route",
    "says",
    "state_is",
]
