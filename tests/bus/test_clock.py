"""Deadlines go by the server's clock, whatever a caller's or a worker's says."""

import asyncio
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import handloom
from handloom import Budget, node
from handloom.bus.jetstream import clock
from tests.support.waiting import events_of


@node
async def sleeper(ctx):
    await asyncio.sleep(float(ctx.task))
    return "Done."


@contextmanager
def clock_off_by(seconds):
    with patch.object(clock, "time", SimpleNamespace(time=lambda: time.time() + seconds)):
        yield


@pytest.mark.parametrize(("caller", "worker"), [(-180, 0), (180, 0), (0, 180), (180, -180)])
async def test_a_clock_that_is_minutes_off(serve, caller, worker):
    with clock_off_by(worker):
        await serve(sleeper)
    with clock_off_by(caller):
        async with handloom.connect() as client, asyncio.timeout(30):
            quick = await client.run(sleeper, "0", budget=Budget(seconds=120))
            slow = await client.run(sleeper, "100", budget=Budget(seconds=0.2))
            events = await events_of(client, quick.thread_id)

    assert (quick.status, slow.stop_reason) == ("completed", "deadline")
    assert max(abs(datetime.now(UTC) - event.time).total_seconds() for event in events) < 40


async def test_a_clock_that_drifts_is_corrected(client, monkeypatch):
    ticks = clock._ticks
    monkeypatch.setattr(clock, "_ticks", lambda: ticks() + 500)
    await client.bus.check_clock()
    assert abs(client.bus.clock.now() - datetime.now(UTC)).total_seconds() < 10
