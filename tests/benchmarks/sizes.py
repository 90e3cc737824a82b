"""How much work each workload does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    repeats: int = 3
    """A figure is the median of this many, or of a multiple where one takes milliseconds."""
    turns: int = 20
    reply_bytes: int = 200
    runs: int = 100
    long_turns: int = 1000
    long_reply_bytes: int = 1000
    width: int = 200
    short_history: int = 20
    long_history: int = 500
    slow_runs: int = 2000
    streams: int = 500
    most_patterns: int = 100
    large_task_bytes: int = 100_000
    subscribed_events: int = 5000
    appends: int = 20_000
    rebuild_events: int = 40_000
    big_log_events: int = 1_000_000


TINY = Size(
    repeats=1,
    runs=4,
    long_turns=60,
    width=10,
    long_history=40,
    slow_runs=10,
    streams=5,
    most_patterns=1,
    subscribed_events=100,
    appends=200,
    rebuild_events=200,
    big_log_events=500,
)
"""Shows that everything runs. Its figures mean nothing."""
