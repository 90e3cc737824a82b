"""The workloads that only Handloom does. Each yields measures and their values."""

import os
import subprocess
import time
from itertools import count
from statistics import median

import psutil

from handloom.testing import Say, ScriptedProvider
from tests.benchmarks import work
from tests.benchmarks.deployment import COMMAND, server
from tests.benchmarks.figures import Measure
from tests.benchmarks.log import run_seconds
from tests.benchmarks.processes import ENVIRONMENT, cpu_seconds, wait_for, wait_until_idle
from tests.benchmarks.side_by_side import WARM_UP_TURNS, load
from tests.telemetry.collector import Collector


def takeover(handloom, folder, size):
    """The holder dies as its step begins, when its lease has the longest to run."""
    for key, env in {"default": {}, "short": {"HANDLOOM_LEASE": "1"}}.items():
        home = folder / key
        home.mkdir()
        with (
            server(home, "stalling", **env) as site,
            site.workers() as [one],
            site.workers() as [other],
            site.driver(replicas=2) as client,
        ):
            holder, replicas = home / "holder", {one.pid: one, other.pid: other}
            client.send("call", method="outputs", team="stalling", task=str(holder))
            wait_for("the step to begin", holder.is_symlink)
            replicas.pop(int(holder.readlink().name)).kill()
            killed = time.time()
            _, [output] = client.receive()
        work.expect("who took over", [output["pid"]], list(replicas))
        title = "Takeover after kill -9, " + ("with a lease of 1 s" if env else "by default")
        yield Measure(f"takeover_{key}", title, "s"), output["time"] - killed


def slow_provider(handloom, folder, size):
    calls, numbers = 3, count()

    async def answer(request):
        return Say(f"Answer {next(numbers)}.", delay=1)

    job = {"method": "outputs", "team": "talking", "task": work.QUESTION}
    with (
        ScriptedProvider(answer, record=False) as provider,
        handloom.start(folder, "talking", provider.url) as site,
        site.driver() as client,
    ):
        client.do("call", turns=1, **job)
        ours, providers = cpu_seconds(), time.process_time()
        seconds, outputs = client.do("call", turns=calls, runs=size.slow_runs, **job)
        ours, providers = cpu_seconds() - ours, time.process_time() - providers
    provider.verify()
    work.expect("the calls made", next(numbers), 1 + calls * size.slow_runs)
    work.expect("different answers", len(set(outputs)), size.slow_runs)
    title = f"{size.slow_runs:,} runs of {calls} calls of 1 s"
    yield Measure("slow_time", f"{title}, against the ideal", "times"), seconds / calls
    yield (
        Measure("slow_cpu", f"{title}, CPU a call", "ms"),
        ours / calls / size.slow_runs * 1000,
    )
    yield (
        Measure("slow_busy", f"{title}, all cores' time used, the mock's included", "%"),
        (ours + providers) / seconds / os.cpu_count() * 100,
    )


def streams(handloom, folder, size):
    words, pause = 100, 0.02
    reply = Say(" ".join(f"word{number}" for number in range(words)), chunk_delay=pause)
    with (
        ScriptedProvider({work.MODEL: reply}, record=False) as provider,
        handloom.start(folder, "talking", provider.url) as site,
        site.driver() as client,
    ):
        client.do("call", method="outputs", team="talking", task=work.QUESTION, turns=1)
        cpu = cpu_seconds()
        seconds, seen = client.do("call", method="streams", count=size.streams)
        cpu = cpu_seconds() - cpu
    provider.verify()
    work.expect("the streamed text", [text for _, text in seen], [reply.text] * size.streams)
    title = f"{size.streams} streams of {words} words, 50 a second"
    yield Measure("streams_time", f"{title}, against the ideal", "times"), seconds / (words * pause)
    yield (
        Measure("streams_first_text", f"{title}, median wait for text", "ms"),
        median(first for first, _ in seen) * 1000,
    )
    yield Measure("streams_cpu", f"{title}, CPU a word", "ms"), cpu / size.streams / words * 1000


def tracing(handloom, folder, size):
    def relay(name, **env):
        (folder / name).mkdir()
        with handloom.start(folder / name, "ring", **env) as site, site.driver() as client:
            return load([client], size)

    with Collector() as collector:
        off, off_cpu = relay("off")
        on, on_cpu = relay("on", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    # An exporter that drops spans would make tracing look cheap.
    steps = [span for span in collector.spans if span.name.endswith(work.RING)]
    turns = WARM_UP_TURNS + size.repeats * size.turns
    work.expect("the steps' spans", len(steps), size.runs * turns)
    yield Measure("tracing_cost", "Relay throughput lost to tracing", "%"), (1 - on / off) * 100
    yield Measure("tracing_cpu", "Relay, CPU a turn added by tracing", "ms"), on_cpu - off_cpu


def idle_memory(handloom, folder, size):
    with server(folder, "ring") as site, site.workers() as workers, site.driver() as client:
        run_seconds(client, size)
        wait_until_idle()
        resident = max(psutil.Process(worker.pid).memory_info().rss for worker in workers)
    yield (
        Measure("idle_memory", "An idle worker of a function node, resident", "MB"),
        resident / 1e6,
    )


def help_time(handloom, folder, size):
    seconds = []
    for _ in range(3 * size.repeats):
        start = time.perf_counter()
        printed = subprocess.check_output([COMMAND, "--help"], cwd=folder, env=ENVIRONMENT)
        seconds.append(time.perf_counter() - start)
        work.expect("help that names `serve`", b"serve" in printed, True)
    yield Measure("help_time", "handloom --help", "ms"), median(seconds) * 1000


WORKLOADS = {
    each.__name__: each
    for each in (takeover, slow_provider, streams, tracing, idle_memory, help_time)
}
