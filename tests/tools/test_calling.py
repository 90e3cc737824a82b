import asyncio
import itertools
import sqlite3
import threading
from functools import partial

import pytest

from handloom import Agent, Context, UsageError, node, tool
from handloom.testing import Call
from handloom.user_code import calling
from handloom.user_code.calling import call
from tests.support.waiting import until


class Abort(BaseException):
    pass


ESCAPES = [
    KeyboardInterrupt(),
    GeneratorExit(),
    SystemExit(2),
    asyncio.CancelledError(),
    Abort("now"),
    BaseExceptionGroup("several", [Abort(), ValueError()]),
    StopIteration(),
]


@pytest.mark.parametrize("error", ESCAPES, ids=lambda error: type(error).__name__)
async def test_whatever_is_raised_arrives_as_an_exception(error):
    def plain():
        raise error

    async def coroutine():
        await asyncio.sleep(0)
        raise error

    def generator():
        yield 1
        raise error

    async def async_generator():
        yield 1
        raise error

    for function in plain, coroutine, generator, async_generator:
        with pytest.raises(RuntimeError):
            await call(function)


@pytest.mark.parametrize("in_cleanup", [None, Abort()])
async def test_cancelling_the_caller_goes_through(in_cleanup):
    async def waits():
        try:
            await asyncio.sleep(60)
        finally:
            if in_cleanup:
                raise in_cleanup

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.01):
            await call(waits)


async def test_a_generator_gives_all_that_it_yields_and_returns():
    def pages():
        yield threading.current_thread().name
        return "end"

    async def stream():
        yield 1
        yield 2

    async def hands_over():
        return pages()

    assert await call(pages) == await call(hands_over) == ["handloom", "end"]
    assert await call(stream) == await call(lambda: stream()) == [1, 2]
    assert await call(lambda: sqlite3.connect(":memory:").execute("select 7")) == [(7,)]


async def test_a_slow_generator_times_out_and_stops_at_its_next_item():
    entered, go_on, steps = threading.Event(), threading.Event(), []

    def pages():
        try:
            entered.set()
            go_on.wait(30)
            yield "first"
            steps.append("second")
        finally:
            steps.append("closed")

    running = asyncio.create_task(call(pages))
    await until(entered.is_set)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(running, 0.01)
    go_on.set()
    await until(lambda: steps)
    assert steps == ["closed"]


async def test_an_endless_generator_is_stopped(monkeypatch):
    async def endless():
        while True:
            yield 0

    monkeypatch.setattr(calling, "MAX_YIELDED", 500)
    for function in itertools.count, endless:
        with pytest.raises(UsageError, match="stopped after 500 items"):
            await call(function)


async def test_an_async_object_is_awaited():
    class Adder:
        async def __call__(self, a, b):
            return a + b

    assert await call(partial(Adder(), 1), 2) == 3


async def test_the_model_hears_of_a_cancelled_helper_and_of_a_generators_items(run, provider):
    @tool
    async def fetch() -> str:
        helper = asyncio.create_task(asyncio.sleep(5))
        helper.cancel()
        return await helper

    async def mail(to: str):
        yield f"sent to {to}"

    provider.script = {"clerk": [[Call("fetch"), Call("mail", {"to": "desk"})], "Done."]}
    assert (await run(Agent("clerk", "gpt-6-luna", tools=[fetch, mail]))).status == "completed"
    cancelled, sent = provider.requests[1].results
    assert "was cancelled" in cancelled
    assert sent == '["sent to desk"]'


async def test_a_node_that_raises_a_base_exception_fails_as_an_error(run):
    @node
    async def abrupt(ctx: Context) -> str:
        raise KeyboardInterrupt

    result = await run(abrupt)
    assert (result.stop_reason, "KeyboardInterrupt" in result.detail) == ("error", True)
