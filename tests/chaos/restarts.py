"""Workers outlive a rolling restart and a long outage of their cluster. `make chaos` runs this."""

import asyncio

import pytest

import handloom
from handloom import RoundRobin, node
from tests.support.cluster import Cluster
from tests.support.waiting import until

# nats-py gives up after 60 tries unless told otherwise, and Handloom tries four times a second.
OUTAGE = 22


@pytest.mark.timeout(600)
async def test_fifty_runs_finish_and_no_worker_is_restarted(tmp_path):
    may_finish, turns = asyncio.Event(), []

    def speaker(name):
        @node(name=name)
        async def speak(ctx):
            turns.append(ctx.thread_id)
            await asyncio.sleep(0.5)
            return handloom.Reply(str(len(ctx.messages)), stop=may_finish.is_set())

        return speak

    members = [speaker("a"), speaker("b")]
    team = RoundRobin("ring", members, max_turns=10_000, stop=handloom.StopMessage())
    async with (
        Cluster(tmp_path) as cluster,
        handloom.connect(cluster.url) as client,
        handloom.serve(team, url=cluster.url) as first,
        handloom.serve(team, url=cluster.url) as second,
    ):
        threads = [(await client.start(team, "Go.")).thread_id for _ in range(50)]
        await cluster.roll()
        turns.clear()
        await until(lambda: set(turns) == set(threads), 120)

        await cluster.stop(*cluster.NODES)
        await until(lambda: not first.ready and not second.ready)
        await asyncio.sleep(OUTAGE)
        assert not first.ready
        assert not second.ready
        await cluster.start(*cluster.NODES)
        await until(lambda: first.ready and second.ready, 120)

        may_finish.set()
        for thread in threads:
            result = await client.result(thread)
            said = [int(message.text) for message in result.messages[1:]]
            assert (result.status, said) == ("completed", list(range(1, len(said) + 1)))
