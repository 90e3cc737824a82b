"""The workloads that test the log itself: how fast it is written and read, and how it ages."""

import os
import time
from contextlib import ExitStack, contextmanager
from statistics import median

from anyio.from_thread import start_blocking_portal

from handloom.bus.local.server import local_server
from tests.benchmarks import work
from tests.benchmarks.deployment import TEAMS, server
from tests.benchmarks.figures import Measure
from tests.benchmarks.processes import wait_until_idle
from tests.benchmarks.side_by_side import load
from tests.support.cluster import Cluster


def subscriptions(handloom, folder, size):
    """One process catches up with a log that is already stored."""
    with handloom.start(folder, "ring") as site, site.driver() as client:
        events = _fill(site, client, size, size.subscribed_events)
        wait_until_idle()
        for kind in "unordered", "ordered":
            job = {"method": "subscribe", "events": events, "ordered": kind == "ordered"}
            _, seconds = client.do("call", **job)
            measure = Measure(f"subscription_{kind}", f"A subscription, {kind}", "events/s", True)
            yield measure, events / seconds


def stream_limit(handloom, folder, size):
    """All of a cluster's servers share this machine's cores and its one disk."""
    for nodes, start_nats in {"one node": local_server, "three nodes": _cluster}.items():
        key = nodes.replace(" ", "_")
        (folder / key).mkdir()
        with server(folder / key, "ring", start_nats) as site:
            with site.workers(), site.driver() as client:
                turns, _ = load([client], size)
            appends = _appends_a_second(site, size)
        title = f"One stream on {nodes}"
        yield Measure(f"turns_{key}", f"{title}, the relay", "turns/s", True), turns
        yield Measure(f"appends_{key}", f"{title}, bare appends", "appends/s", True), appends


@contextmanager
def _cluster(folder):
    folder.mkdir()
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Cluster(folder)) as cluster,
    ):
        yield cluster.url


def _appends_a_second(site, size):
    """A writer on each core, with as many threads as the relay has runs."""
    each = max(1, size.appends // os.cpu_count() // size.runs)
    with ExitStack() as stack:
        writers = [stack.enter_context(site.driver(replicas=0)) for _ in range(os.cpu_count())]
        wait_until_idle()
        start = time.perf_counter()
        for writer in writers:
            writer.send("call", method="append", threads=size.runs, each=each)
        stored = max(writer.receive()[1] for writer in writers)
        seconds = time.perf_counter() - start
    work.expect("the messages stored", stored, len(writers) * size.runs * each)
    return stored / seconds


def rebuild(handloom, folder, size):
    with handloom.start(folder, "ring") as site, site.driver() as client:
        events = _fill(site, client, size, size.rebuild_events)
        wait_until_idle()
        _, before = client.do("call", method="threads")
        seconds = median(client.do("call", method="rebuild")[0] for _ in range(size.repeats))
        _, after = client.do("call", method="threads")
    work.expect("the rebuilt threads", after, before)
    work.expect("the events projected", sum(thread["position"] for thread in after), events)
    yield Measure("rebuild", "Projector rebuild", "events/s", True), events / seconds


def big_log(handloom, folder, size):
    """The log is filled with copies of one real run, which is many times quicker than running."""
    with server(folder, "ring") as site:
        # Each old thread is resumed once, so that all are of one length.
        oldest = [f"old-{number}" for number in range(2 * size.repeats)]
        with site.workers(), site.driver() as client:
            for thread in oldest:
                _resume_seconds(client, size, thread)
        small = [_cold_start(site, size, thread) for thread in oldest[1::2]]
        with site.driver(replicas=0) as client:
            client.do("call", method="copy", thread=oldest[0], events=size.big_log_events)
            work.expect("a log that is big enough", site.appends() >= size.big_log_events, True)
        big = [_cold_start(site, size, thread) for thread in oldest[::2]]
    titles = {
        "start": "workers' restart",
        "new_app": "a new app's first start",
        "resume": "a cold resume",
        "run": "a new run",
    }
    for key, part in titles.items():
        few, many = (median(each[key] for each in starts) for starts in (small, big))
        title = f"{size.big_log_events:,} events stored, {part}"
        yield Measure(f"big_log_{key}_time", title, "ms"), many * 1000
        yield Measure(f"big_log_{key}", f"{title}, against few", "times"), many / few


def _cold_start(site, size, thread):
    """With new workers and a new client, so that nothing is cached."""
    with site.driver(replicas=0) as client:
        wait_until_idle()
        start = time.perf_counter()
        # Its consumers are new, so the server looks for their work from the log's beginning.
        with site.command("serve", TEAMS / "spread.py", "--app", thread, "--take-over"):
            client.do("call", method="deployed", team="spread", app=thread)
            client.do("fan_out", width=2)
            new_app = time.perf_counter() - start
        start = time.perf_counter()
        with site.workers():
            run_seconds(client, size)
            return {
                "start": time.perf_counter() - start,
                "new_app": new_app,
                "resume": _resume_seconds(client, size, thread),
                "run": median(run_seconds(client, size) for _ in range(9)),
            }


def run_seconds(client, size):
    [(seconds, _)] = client.do("relay", runs=1, at_once=1, turns=size.turns, size=size.reply_bytes)
    return seconds


def _resume_seconds(client, size, thread):
    turns = 7 * len(work.RING)  # whole rounds, so that the next run begins with the first speaker
    task = work.message(0, "user", size.reply_bytes)
    seconds, replies = client.do("call", method="relay", thread=thread, task=task, turns=turns)
    work.check_relay(replies, turns, size.reply_bytes)
    return seconds


def _fill(site, client, size, events):
    """Runs relays until the log holds that many events. Returns how many it holds."""
    while (stored := site.appends()) < events:
        runs = min(1000, 1 + (events - stored) // size.turns)
        client.do("relay", runs=runs, at_once=size.runs, turns=size.turns, size=size.reply_bytes)
    return stored


WORKLOADS = {each.__name__: each for each in (subscriptions, rebuild, stream_limit, big_log)}
