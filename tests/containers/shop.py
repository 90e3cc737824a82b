"""A team whose tool must never be repeated. Its two agents charge in turn until told to stop."""

import os

import httpx2

from handloom import Agent, RoundRobin, TextMention, tool


@tool
async def charge(order: str, instalment: int) -> str:
    """Take one instalment of an order."""
    async with httpx2.AsyncClient(timeout=120, trust_env=False, verify=False) as http:
        return (await http.post(f"{os.environ['BANK']}/{order}/{instalment}")).text


cashiers = [Agent(name, "gpt-6-luna", tools=[charge]) for name in ("early", "late")]
team = RoundRobin("shop", members=cashiers, stop=TextMention("SETTLED"), max_turns=1000)
