"""Work in the background is loud when it fails, and goes on."""

import asyncio

import pytest

from handloom import UnavailableError, node
from handloom.bus.periodic import every
from tests.support.waiting import until


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError, UnavailableError])
async def test_a_chore_that_raises(error, caplog):
    calls = []

    async def chore():
        calls.append(1)
        raise error("The cause.")

    with every(0.001, chore):
        await until(lambda: len(calls) > 2)
    assert caplog.text.count("The cause.") >= len(calls)


async def test_a_listener_that_raises(serve, client, caplog):
    backoff = (await serve(node(name="solo")(lambda ctx: "Done."))).host.backoff
    for count in 1, 2:
        await client.bus.nats.publish(backoff.subject, b"{}")
        await until(lambda count=count: caplog.text.count("was not handled") == count)
