import secrets

import pytest

from handloom import Agent, Model, NotFoundError, RoundRobin, tool
from handloom.projector import projecting, rebuild
from handloom.testing import Call
from tests.history.common import MODEL, NOTHING, stored_counts

CONVERSATION, RESULT, CALLS_A_REPLY = 800_000, 5000, 20


@tool
async def fetch() -> str:
    return secrets.token_hex(RESULT // 2)


async def stored_bytes(client):
    streams = (client.bus.log.stream, client.bus.blobs.stream)
    return sum([(await client.bus.js.api(f"STREAM.INFO.{s}"))["state"]["bytes"] for s in streams])


async def test_storage_grows_linearly_and_erasing_frees_it(run, client, provider):
    provider.windows = {MODEL: 10**7}
    agent = Agent("agent", Model(MODEL, context_window=10**7), tools=[fetch])
    team = RoundRobin("outer", [RoundRobin("inner", [agent], max_turns=1)], max_turns=1)

    async def added_by(task, calls):
        before = await stored_bytes(client)
        replies = [[Call("fetch")] * CALLS_A_REPLY] * (calls // CALLS_A_REPLY)
        provider.script = {"agent": [*replies, "Done."]}
        assert (await run(team, task, thread_id="t")).output == "Done."
        return await stored_bytes(client) - before

    assert CONVERSATION < await added_by("word " * (CONVERSATION // 5), 0) < CONVERSATION * 1.02
    hundred, two_hundred = await added_by("Fetch.", 100), await added_by("Fetch more.", 200)
    assert len(provider.requests[-1].text) > CONVERSATION + 200 * RESULT
    assert 100 * RESULT < hundred < 100 * RESULT * 1.5
    assert two_hundred == pytest.approx(2 * hundred, rel=0.02)

    async with projecting(client.bus):
        assert len((await client.threads()).items) == 1
        await client.erase("t")
        assert await stored_counts(client) == NOTHING | {"log": 1}
        await rebuild(client.bus)
        assert not (await client.threads()).items
        with pytest.raises(NotFoundError, match="erased"):
            await client.runs("t")
