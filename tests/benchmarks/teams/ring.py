"""Three function nodes pass a message round."""

from handloom import RoundRobin, node
from tests.benchmarks import work


async def speak(ctx):
    return work.reply(ctx.agent, ctx.messages[-1].text)


team = RoundRobin("ring", [node(name=name)(speak) for name in work.RING])
