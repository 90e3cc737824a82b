"""A supervisor over two workers that have a tool."""

from handloom import Agent, RoundRobin, Supervisor, node, tool
from tests.benchmarks import work


@tool(idempotent=True)
async def lookup(topic: str) -> str:
    """Look up a topic."""
    return work.lookup(topic)


@node
async def scribe(ctx):
    return work.reply(ctx.agent, ctx.messages[-1].text)


workers = [Agent(name, work.MODEL, tools=[lookup]) for name in work.WORKERS]
team = Supervisor("supervised", work.MODEL, workers)
history = RoundRobin("history", [scribe])
