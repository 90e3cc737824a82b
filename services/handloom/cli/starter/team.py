"""A clerk looks an order up, and a writer tells the customer."""

from handloom import Agent, RoundRobin, tool
from handloom.testing import Answer, Call, Request

# Tells this project's agents from those of other projects on the same server.
HANDLOOM_APP = "starter"

ORDERS = {"1042": "shipped on Monday", "1043": "being packed"}


@tool(read_only=True)
def order_status(order: str) -> str:
    """The status of an order, by its number."""
    return ORDERS.get(order, "unknown")


clerk = Agent(
    "clerk",
    "gpt-6-luna",
    instructions="Look up the order, and report the facts.",
    tools=[order_status],
)
writer = Agent("writer", "gpt-6-luna", instructions="Tell the customer, in one kind sentence.")

team = RoundRobin("support", members=[clerk, writer], max_turns=2)


def script(request: Request) -> Answer:
    """Stands in for the models under --scripted, and in the test."""
    if request.agent == "writer":
        return f"Thank you for asking. {request.last.text.rpartition('[clerk]: ')[2]}"
    if request.results:
        return f"The order's status is: {request.results[0]}."
    return Call("order_status", {"order": "".join(filter(str.isdigit, request.last.text))})
