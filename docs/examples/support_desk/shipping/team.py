"""Shipping is one agent. In a swarm, it is offered the handoffs that the swarm allows."""

import re

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from handloom import Agent, tool
from handloom.testing import Answer, Call, Request

HANDLOOM_APP = "shipping"

PARCELS = {"1042": "delivered on Monday", "1043": "on the van"}


@retry(retry=retry_if_exception_type(ConnectionError), stop=stop_after_attempt(3))
def ask_carrier(order: str) -> str:
    return PARCELS.get(order, "unknown")


@tool(read_only=True)
def track(order: str) -> str:
    """Where an order's parcel is."""
    return f"Order {order} is {ask_carrier(order)}."


team = Agent(
    "shipping",
    "gpt-6-luna",
    api_key_env="SHIPPING_API_KEY",
    description="Finds parcels.",
    instructions="Track the parcel, then hand back to whoever talks to the customer.",
    tools=[track],
)


def script(request: Request) -> Answer:
    """Stands in for the model."""
    if not request.results:
        return Call("track", {"order": re.findall(r"[Oo]rder (\d+)", request.text)[-1]})
    if "transfer_to_triage" in request.tools:
        return Call("transfer_to_triage")
    return request.results[0]
