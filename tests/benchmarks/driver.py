"""Runs one entry in its own Python. A line of input is a job, and a line of output its result.

An entry is a module in `entries` whose `start(**options)` yields an object with some of:

    relay(thread, task, turns) -> the replies, in order
    fan_out(thread, width) -> the merged value
    remember(thread, messages)  gives a thread that many messages of history
    supervise(thread) -> the last worker's answer
"""

import asyncio
import importlib
import json
import os
import sys
import time
import uuid

import uvloop

from tests.benchmarks import work

JOB_SECONDS = 900


async def relay(entry, runs, at_once, turns, size):
    """Returns, for each run, its seconds and the time of each turn."""
    slots = asyncio.Semaphore(at_once)

    async def run():
        async with slots:
            task = work.message(0, "user", size)
            return await _timed(entry.relay(_new_thread(), task, turns))

    results = await asyncio.gather(*(run() for _ in range(runs)))
    for _, replies in results:
        work.check_relay(replies, turns, size)
    return [(seconds, [*map(work.said_at, replies)]) for seconds, replies in results]


async def fan_out(entry, width):
    seconds, merged = await _timed(entry.fan_out(_new_thread(), width))
    work.expect("the merge", merged, work.merge(item * item for item in range(width)))
    return seconds


async def supervise(entry, history):
    """Times a thread's second run, so that the conversation is one that is under way."""
    thread = _new_thread()
    await entry.remember(thread, history)
    for _ in range(2):
        seconds, answer = await _timed(entry.supervise(thread))
        work.expect("the team's answer", answer, work.BRIEF)
    return seconds


async def call(entry, method, **arguments):
    """Times a job that only this entry has."""
    return await _timed(getattr(entry, method)(**arguments))


JOBS = {job.__name__: job for job in (relay, fan_out, supervise, call)}


def _new_thread():
    return uuid.uuid4().hex


async def _timed(awaitable):
    start = time.perf_counter()
    result = await awaitable
    return time.perf_counter() - start, result


async def main(module, options):
    # Whatever a library prints must not be taken for a result.
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    start = importlib.import_module(f"tests.benchmarks.entries.{module}").start
    async with start(**json.loads(options)) as entry:
        print(json.dumps("ready"), file=results)
        while line := await asyncio.to_thread(sys.stdin.readline):
            job, arguments = json.loads(line)
            async with asyncio.timeout(JOB_SECONDS):
                print(json.dumps(await JOBS[job](entry, **arguments)), file=results)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
