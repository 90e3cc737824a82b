"""A refund clerk. POLICY chooses its instructions, so that both versions can be tried."""

import json
import os
from urllib.request import urlopen

from handloom import Agent, tool

POLICIES = {
    "old": "Refund any order that the customer asks about.",
    "new": "Refund only orders that are at most 30 days old. Decline the others.",
}


@tool(read_only=True)
def find_order(order: int) -> dict[str, object]:
    """Look an order up."""
    return {"order": order, "days_old": 3 * order, "faulty": order == 20}


@tool
def refund(order: int) -> str:
    """Pay an order back."""
    with urlopen(os.environ["BANK_URL"], json.dumps({"order": order}).encode(), 10) as answer:
        return str(answer.read().decode())


team = Agent(
    "clerk",
    "gpt-6-luna",
    instructions=POLICIES[os.environ.get("POLICY", "old")],
    tools=[find_order, refund],
)
