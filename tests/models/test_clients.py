"""Calls share clients and connections, and none waits for another."""

import asyncio

from handloom.models import Model, close_clients, complete
from handloom.models.clients import CALLS_PER_CLIENT
from tests.models.common import GPT, on_every_api, prompt, user


@on_every_api
async def test_calls_in_flight_do_not_queue_or_mix(provider, name):
    calls = 3 * CALLS_PER_CLIENT
    together = asyncio.Barrier(calls)

    async def echo(request):
        await together.wait()
        return request.last.text

    provider.script = echo
    texts = [f"Call {number}" for number in range(calls)]

    replies = await asyncio.gather(*(complete(Model(name), prompt(user(t))) for t in texts))

    assert [reply.message.text for reply in replies] == texts


async def test_a_model_serves_several_event_loops(provider):
    model = Model(GPT)

    async def ask():
        try:
            return (await complete(model, prompt())).message.text
        finally:
            await close_clients()

    await complete(model, prompt())
    assert [await asyncio.to_thread(asyncio.run, ask()) for _ in range(2)] == ["Fine."] * 2
    assert await ask() == "Fine."
