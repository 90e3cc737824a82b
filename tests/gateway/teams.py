"""Small teams that the gateway's and the console's tests share."""

import itertools

from handloom import Agent, Context, RoundRobin, node, tool


@node
def echo(ctx: Context) -> str:
    return ctx.task


def cashier(paid, tools=(), **options):
    """An agent whose refunds need approval, and are counted in `paid`."""

    @tool(approval=True, **options)
    def refund(amount: int) -> str:
        """Refunds an order."""
        paid.append(amount)
        return "Refunded."

    return Agent("cashier", "gpt-6-luna", tools=[refund, *tools])


def counting(turns):
    """A team that makes one event a turn."""
    numbers = itertools.count(1)

    @node
    def counter(ctx: Context) -> str:
        return f"Turn {next(numbers)}."

    return RoundRobin("ring", [counter], max_turns=turns)
