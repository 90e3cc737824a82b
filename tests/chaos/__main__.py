"""`make chaos`: lives through a bad day for each seed, and has the checker judge it."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from tests.chaos.plan import SIZES
from tests.chaos.recovery import table
from tests.chaos.trial import trial


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("--seeds", type=seeds, default="1-20", help="such as 7, or 1-20")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--jobs", type=int, default=2, help="days at once")
    parser.add_argument("--output", type=Path, default="build/chaos", help="for logs and evidence")
    options = parser.parse_args()

    verdicts, spawn = [], multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, spawn, max_tasks_per_child=1) as pool:
        days = [
            pool.submit(trial, seed, SIZES[options.size], options.output.absolute() / str(seed))
            for seed in options.seeds
        ]
        for day in as_completed(days):
            verdicts.append(day.result())
            print(verdicts[-1], flush=True)
    print(table(verdict.recoveries for verdict in verdicts))
    return any(verdict.findings for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
