"""Small teams that the gateway's and the console's tests share."""

from handloom import Agent, Context, node, tool


@node
def echo(ctx: Context) -> str:
    return ctx.task


def cashier(paid):
    """An agent whose refunds need approval, and are counted in `paid`."""

    @tool(approval=True)
    def refund(amount: int) -> str:
        """Refunds an order."""
        paid.append(amount)
        return "Refunded."

    return Agent("cashier", "gpt-6-luna", tools=[refund])
