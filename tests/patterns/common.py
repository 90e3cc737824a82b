from itertools import count

from handloom import node


def says(name, *replies):
    """A node that gives these replies in turn, or else its name and the number of its turn."""
    turns = count(1)

    async def reply(ctx):
        turn = next(turns)
        return replies[(turn - 1) % len(replies)] if replies else f"{name}{turn}"

    return node(name=name)(reply)


def fails(name):
    async def fail(ctx):
        raise ValueError("broken")

    return node(name=name)(fail)


def gathers(name):
    """A node that replies with what led to it."""

    async def gather(ctx):
        failures = [f"{failure.member}!" for failure in ctx.failures]
        return " ".join([*(result.content for result in ctx.results), *failures])

    return node(name=name)(gather)


def spoken(result):
    return [message.text for message in result.messages[1:]]


def asked(provider, agent):
    return [request for request in provider.requests if request.agent == agent]
