"""Billing is a team: a clerk hears the case, and a treasurer pays once finance has approved."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from handloom import Agent, Context, Model, Remote, Swarm, handoff, resource, tool
from handloom.testing import Answer, Call, Request

HANDLOOM_APP = "billing"
MODEL = Model("gpt-6-luna", api_key_env="BILLING_API_KEY")


class Bank:
    """In place of a payment provider's client."""

    def __init__(self) -> None:
        self.payments: dict[str, float] = {}

    @retry(retry=retry_if_exception_type(ConnectionError), stop=stop_after_attempt(3))
    def pay(self, key: str, euros: float) -> None:
        self.payments.setdefault(key, euros)


@resource
def bank() -> Iterator[Bank]:
    yield Bank()


@tool(approver="finance", idempotent=True)
def refund(order: str, euros: float, ctx: Context, account: Annotated[Bank, bank]) -> str:
    """Pay an order's price back to the customer."""
    account.pay(ctx.idempotency_key, euros)
    return f"Refunded {euros:g} euros for order {order}."


class Note(BaseModel):
    outcome: str


treasurer = Agent("treasurer", MODEL, description="Pays refunds.", tools=[refund])
clerk = Agent(
    "clerk",
    MODEL,
    instructions="Have the treasurer pay what is due, then hand back with the outcome.",
    # Triage is in the team that holds this one, in another project.
    tools=[treasurer.as_tool(), handoff(Remote("triage"), scope="parent", payload=Note)],
)

team = Swarm("billing", [clerk], description="Handles invoices and refunds.")


def script(request: Request) -> Answer:
    """Stands in for the models."""
    if request.results and request.agent == "clerk" and "transfer_to_triage" in request.tools:
        return Call("transfer_to_triage", {"outcome": request.results[0]})
    if request.results:
        return request.results[0]
    order = re.findall(r"[Oo]rder (\d+)", request.text)[-1]
    if request.agent == "clerk":
        return Call("treasurer", {"task": f"Refund order {order}."})
    return Call("refund", {"order": order, "euros": 30})
