"""The workloads that Handloom and its peers all do. Each yields measures and their values."""

import os
import sys
import time
from contextlib import ExitStack
from itertools import cycle, pairwise
from statistics import median

from handloom.testing import Call, Request, ScriptedProvider
from tests.benchmarks import work
from tests.benchmarks.figures import Measure
from tests.benchmarks.processes import cpu_seconds, driver, wait_until_idle

WARM_UP_TURNS = len(work.RING)
_LEAST_OVERHEAD = 0.1
"""Milliseconds. Less is noise, and a peer with none must still show as a loss for Handloom."""


def relay(contestant, folder, size):
    shape = {"turns": size.turns, "size": size.reply_bytes}
    with contestant.start(folder, "ring") as site, ExitStack() as stack:
        drivers = [stack.enter_context(site.driver())]
        alone = load(drivers, size)
        runs = drivers[0].do("relay", runs=10 * size.repeats, at_once=1, **shape)
        loads = [alone]
        if contestant.is_one_process:
            drivers += [stack.enter_context(site.driver()) for _ in range(1, os.cpu_count())]
            loads.append(load(drivers, size))
        title = f"Relay, {size.runs} runs at once"
        yield (
            Measure("relay_throughput", f"{title}, peers on every core", "turns/s", True),
            max(rate for rate, _ in loads),
        )
        yield (
            Measure("relay_throughput_one_process", f"{title}, peers on one", "turns/s", True),
            alone[0],
        )
        yield Measure("relay_cpu", "Relay, CPU a turn", "ms"), min(cpu for _, cpu in loads)
        yield (
            Measure("relay_latency", "Relay, one run at a time, a turn", "ms"),
            median(seconds for seconds, _ in runs) / size.turns * 1000,
        )
        if site.appends:
            before = site.appends()
            drivers[0].do("relay", runs=1, at_once=1, **shape)
            yield (
                Measure("relay_appends", "Relay, appends a hop, start and end included", "appends"),
                (site.appends() - before) / size.turns,
            )


def load(drivers, size) -> tuple[float, float]:
    """Turns a second and CPU ms a turn, with the runs shared out among the drivers."""
    share = max(1, size.runs // len(drivers))
    rates, costs = [], []
    for length in [WARM_UP_TURNS, *[size.turns] * size.repeats]:
        turns = share * len(drivers) * length
        cpu, start = cpu_seconds(), time.perf_counter()
        for one in drivers:
            one.send("relay", runs=share, at_once=share, turns=length, size=size.reply_bytes)
        for one in drivers:
            one.receive()
        rates.append(turns / (time.perf_counter() - start))
        wait_until_idle()
        costs.append((cpu_seconds() - cpu) / turns * 1000)
    return median(rates[1:]), median(costs[1:])


def long_thread(contestant, folder, size):
    turns = size.long_turns
    shape = {"runs": 1, "at_once": 1, "size": size.long_reply_bytes}
    with contestant.start(folder, "ring") as site, site.driver() as jobs:
        jobs.do("relay", turns=size.turns, **shape)
        before = site.stored_bytes and site.stored_bytes()
        [(seconds, times)] = jobs.do("relay", turns=turns, **shape)
        gaps = [later - earlier for earlier, later in pairwise(times)]
        title = f"One thread of {turns:,} turns"
        yield Measure("long_thread_latency", f"{title}, a turn", "ms"), seconds / turns * 1000
        yield (
            Measure("long_thread_growth", f"{title}, last turns against turn 20", "times"),
            median(gaps[-30:]) / median(gaps[5:35]),
        )
        if site.stored_bytes:
            stored = site.stored_bytes() - before
            yield Measure("long_thread_storage", f"{title}, stored", "MB"), stored / 1e6


def fan_out(contestant, folder, size):
    with contestant.start(folder, "spread") as site, site.driver() as jobs:
        seconds = [jobs.do("fan_out", width=size.width) for _ in range(1 + 3 * size.repeats)]
    yield (
        Measure("fan_out", f"Fan-out of {size.width} and merge", "ms"),
        median(seconds[1:]) * 1000,
    )


def model(contestant, folder, size):
    """A supervisor sends the task to two workers in turn, and each calls a tool."""
    script = _Supervision(contestant.choose)
    with (
        ScriptedProvider(script.answer, record=False) as provider,
        contestant.start(folder, "supervised", provider.url) as site,
        site.driver() as jobs,
        driver(sys.executable, "bare_sdk", folder, url=provider.url) as bare,
    ):
        for length, messages in {"short": size.short_history, "long": size.long_history}.items():
            totals, overheads = [], []
            for _ in range(3 * size.repeats):
                try:
                    seconds = jobs.do("supervise", history=messages - script.MESSAGES_A_RUN)
                finally:
                    provider.verify()
                requests = script.take(runs=2, history=messages - script.MESSAGES_A_RUN)
                floor, _ = bare.do("call", method=contestant.sdk_style, requests=requests)
                script.take(runs=1, history=messages - script.MESSAGES_A_RUN)
                totals.append(seconds / len(requests) * 1000)
                overheads.append((seconds - floor) / len(requests) * 1000)
            title = f"Supervisor at {messages} messages, a model call"
            yield Measure(f"model_call_{length}", title, "ms"), median(totals)
            yield (
                Measure(f"model_overhead_{length}", f"{title}, above the bare SDK", "ms"),
                max(median(overheads), _LEAST_OVERHEAD),
            )


class _Supervision:
    """The provider's side of a run. It checks that every contestant makes the same calls."""

    MESSAGES_A_RUN = 7

    def __init__(self, choose):
        researcher, writer = work.WORKERS
        lookup = Call("lookup", {"topic": "cars"})
        self._run = [
            ("supervisor", choose(researcher)),
            (researcher, lookup),
            (researcher, "They have no engine."),
            ("supervisor", choose(writer)),
            (writer, lookup),
            (writer, work.BRIEF),
            ("supervisor", choose("FINISH")),
        ]
        self._answers = cycle(self._run)
        self._requests: list[Request] = []

    async def answer(self, request):
        self._requests.append(request)
        return next(self._answers)[1]

    def take(self, runs, history):
        """Checks the requests since the last time, and returns those of the last run."""
        requests, self._requests = self._requests, []
        callers = [r.agent if r.agent in work.WORKERS else "supervisor" for r in requests]
        work.expect("who called", callers, [name for name, _ in self._run] * runs)
        requests = requests[-len(self._run) :]
        noise = [work.message(turn, "user", 200).split()[-1][:40] for turn in range(1, history)]
        for request, (_, answer) in zip(requests, self._run, strict=True):
            if request.agent in work.WORKERS:
                results = [] if isinstance(answer, Call) else [work.lookup("cars")]
                work.expect("the tool's results", request.results, results)
                text = request.text
                work.expect("the history left out", [n for n in noise if n not in text], [])
        return [(request.api, request.body) for request in requests]


WORKLOADS = {each.__name__: each for each in (relay, long_thread, fan_out, model)}
