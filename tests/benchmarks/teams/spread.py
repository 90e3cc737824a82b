"""One task becomes many, and their results are merged."""

from handloom import Graph, Send, node
from tests.benchmarks import work


@node
async def split(ctx):
    """A graph begins with a node, and its route makes the tasks."""


async def send(ctx):
    return [Send(square, item) for item in range(ctx.input)]


@node
async def square(ctx):
    return ctx.input**2


@node
async def merge(ctx):
    return work.merge(result.value for result in ctx.results)


team = Graph("spread", [split, square, merge], max_turns=100_000)
team.route(split, send, [square]).edge(square, merge)
