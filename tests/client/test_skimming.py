"""A new thread's result is read without folding, and must still leave out what workers do."""

import asyncio

import pytest

from handloom import Message, RoundRobin, connect, node
from handloom.bus.log import subject_of
from handloom_contracts import facts
from tests.support.waiting import events_of, until


@pytest.mark.malformed_events
async def test_an_event_that_does_not_fit_is_not_in_the_result(serve, client):
    reached, go = [], asyncio.Event()

    @node
    async def speak(ctx):
        reached.append(True)
        await (go.wait() if len(reached) == 2 else asyncio.sleep(0))
        return f"Turn {len(reached)}."

    await serve(RoundRobin("talk", [speak], max_turns=2))
    result = asyncio.create_task(client.run("talk", "Go.", thread_id="t"))
    await until(lambda: len(reached) == 2)
    async with connect() as other:
        [first] = await events_of(other, "t", facts.Replied)
    said = facts.Replied(message=Message(role="assistant", text="Stray."))
    stray = first.model_copy(update={"position": first.position + 1, "to": None, "data": said})
    await client.bus.js.publish(client.bus.subjects.event(*subject_of(stray)), stray.encode())
    go.set()
    assert [message.text for message in (await result).messages] == ["Go.", "Turn 1.", "Turn 2."]
