"""Many runs that one client waits for at once."""

import asyncio

from handloom import RoundRobin, node
from tests.support.waiting import until


async def test_each_of_a_crowd_gets_its_own_whole_result(client, serve):
    gate, tasks = asyncio.Event(), [f"task {number}" for number in range(300)]

    @node
    async def echo(ctx):
        await gate.wait()
        return f"{ctx.messages[-1].text}!"

    team = RoundRobin("echoes", [echo], max_turns=2)
    await serve(team)
    results = asyncio.gather(*(client.run(team, task) for task in tasks))
    await until(lambda: client.bus.followers == len(tasks))
    gate.set()

    said = [[message.text for message in result.messages] for result in await results]
    assert said == [[task, f"{task}!", f"{task}!!"] for task in tasks]
    assert client.bus.followers == 0
