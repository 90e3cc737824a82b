import sys

from handloom import Context, RoundRobin, node
from tests.support.waiting import until


@node
def ping(ctx: Context) -> str:
    return ctx.task


@node
def pong(ctx: Context) -> str:
    return "pong"


pair = RoundRobin("pair", [ping, pong], max_turns=2)


async def consumers(client, name=""):
    """What the server says of the consumers on the log whose names hold `name`."""
    listed = await client.bus.js.api(f"CONSUMER.LIST.{client.bus.log.stream}")
    return [each for each in listed["consumers"] if name in each["name"]]


async def caught_up(client, name):
    async def has_caught_up():
        found = await consumers(client, f"subscription~{name}~")
        return found and not any(c["num_pending"] or c["num_ack_pending"] for c in found)

    await until(has_caught_up)


def python(processes, script, *arguments, **environment):
    """Starts a script among `processes`."""
    return processes.start(script, *arguments, program=[sys.executable], **environment)
