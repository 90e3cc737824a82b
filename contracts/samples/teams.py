"""The teams that the samples were recorded from, and that finish their waiting runs."""

import asyncio
import operator
import os
from typing import Annotated

from pydantic import BaseModel

from handloom import (
    END,
    Agent,
    Context,
    Graph,
    Human,
    Model,
    OutcomeUnknownError,
    PlanActReflect,
    PlanExecute,
    RoundRobin,
    Send,
    Sleep,
    Supervisor,
    Swarm,
    Wait,
    When,
    node,
    tool,
)
from handloom_contracts.messages import Usage

MODEL = "gpt-6-luna"


@tool(idempotent=True)
def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order}: " + "one lamp, " * (4000 if order == 42 else 1)


@tool(approval=True, approval_timeout=3600)
def refund(order: int) -> str:
    """Refund an order."""
    return f"Refunded order {order}."


@tool
def ship(order: int) -> str:
    """Ship an order."""
    raise OutcomeUnknownError


@tool
async def phone(order: int) -> str:
    """Ring the warehouse, which never answers."""
    await asyncio.sleep(3600)
    return "Engaged."


@node
def policy(ctx: Context) -> str:
    """Says what may be refunded."""
    return "Anything, within 30 days."


clerk = Agent("clerk", MODEL, tools=[look_up, refund, ship, phone, policy.as_tool()])
desk = Swarm("desk", [Agent("greeter", MODEL), clerk])


@node
def critic(ctx: Context) -> str:
    """Checks the length."""
    return "APPROVE" if len(ctx.messages[-1].text) < 20 else "Shorter, please."


def approved(ctx: Context) -> bool:
    return ctx.messages[-1].text == "APPROVE"


editing = RoundRobin("editing", [Agent("writer", MODEL), critic], stop=When(approved))
brief = Supervisor("brief", MODEL, [editing])


class Tally(BaseModel):
    total: Annotated[int, operator.add] = 0


@node
def split(ctx: Context) -> None:
    """The router after it does the work."""


@node
def count(ctx: Context) -> dict[str, int]:
    return {"total": len(ctx.input)}


def each_word(ctx: Context) -> object:
    return [Send(count, word) for word in ctx.task.split()] or END


letters = Graph("letters", [split, count], state=Tally)
letters.route(split, each_word, [count])


@node
def doer(ctx: Context) -> str:
    """Does as it is told."""
    return "Done."


@node
def fragile(ctx: Context) -> str:
    if os.environ.get("SAMPLES_CRASH"):
        os._exit(1)
    return "Survived."


project = PlanExecute("project", MODEL, [doer])
research = PlanActReflect("research", MODEL, tools=[look_up])
chat = RoundRobin("chat", [Agent("talker", Model(MODEL, context_window=2000))], max_turns=1)
interview = RoundRobin("interview", [Human("visitor")], max_turns=1)
risky = RoundRobin("risky", [fragile], max_turns=1)


# The rest are for what format 2 added.


@node
def estimate(ctx: Context) -> str:
    ctx.progress("Asking the carrier.")
    ctx.report(Usage(input_tokens=120, output_tokens=8, cost=0.002), model="carrier-1")
    return "Due on Friday."


@node
def chase(ctx: Context) -> str:
    return "Where is it?"


@tool(approval=True, background=True)
def credit(order: int) -> str:
    """Credit an order to the customer's account."""
    return f"Credited order {order}."


delivery = RoundRobin("delivery", [estimate, Wait("delivered", timeout=3600)], max_turns=2)
overdue = Graph("overdue", [Sleep("nap", 0.1), Wait("found", timeout=0.1, on_timeout=chase), chase])
overdue.edge("nap", "found")
office = Swarm("office", [Agent("accounts", MODEL, tools=[credit])])

TEAMS = [desk, brief, letters, project, research, chat, interview, risky]
TEAMS += [editing, delivery, overdue, office]
