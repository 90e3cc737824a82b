"""A coordinator hands off by hand, and a nested team escalates to the team above it."""

from pydantic import BaseModel

from handloom import Agent, Context, Graph, handoff, node
from handloom.testing import Call


class Ticket(BaseModel):
    order: int
    problem: str


coordinator = Agent(
    "coordinator",
    "gpt-6-luna",
    tools=[handoff("billing", "For charges and refunds."), handoff("shipping", "For deliveries.")],
    route_only=True,
)
shipping = Agent("shipping", "gemini-3.5-flash", description="Answers about deliveries.")
clerk = Agent(
    "clerk",
    "claude-sonnet-5-5",
    instructions="Explain charges. You cannot refund, so escalate a wrong charge.",
    tools=[handoff("escalate", "Opens a ticket.", scope="parent", payload=Ticket)],
)
billing = Graph("billing", [clerk])


@node
def escalate(ctx: Context) -> str:
    ticket = Ticket.model_validate(ctx.input)
    return f"A manager will look at order {ticket.order}: {ticket.problem}"


team = Graph("support", [coordinator, billing, shipping, escalate], entry=coordinator)

task = "I was charged twice for order 1042."

script = {
    "coordinator": Call("transfer_to_billing"),
    "clerk": Call("transfer_to_escalate", {"order": 1042, "problem": "charged twice"}),
}
