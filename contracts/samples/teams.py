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
    Supervisor,
    Swarm,
    When,
    node,
    tool,
)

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

TEAMS = [desk, brief, letters, project, research, chat, interview, risky]
