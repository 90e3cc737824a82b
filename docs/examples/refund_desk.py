"""A refund desk: a handoff, a team as a tool, a fan-out, a loop, an approval and two effects.

Its agents use all four provider APIs. `make chaos` runs this file while its workers and its NATS
servers are killed.
"""

from pydantic import BaseModel
from refund_desk_office import Record, ask

from handloom import Agent, Budget, Context, Graph, handoff, node, tool
from handloom.testing import Call


class Case(BaseModel):
    order: str
    shipped: bool


@tool(idempotent=True)
def look_up_order(order: str) -> Record:
    """Find what an order cost, and whether it was shipped."""
    return ask("orders", order=order)


@tool(idempotent=True)
def account_history(order: str) -> Record:
    """Read all that the order's customer has done. It can run to megabytes."""
    return ask("history", order=order)


@tool(idempotent=True)
def ask_legal(order: str) -> Record:
    """Ask which terms the order was sold under. It can take a long time."""
    return ask("legal", order=order)


@tool(approval=True, idempotent=True)
def refund(order: str, cents: int, ctx: Context) -> Record:
    """Pay the customer back."""
    # The bank pays once for each key, so a call that was cut off can be made again.
    return ask("bank", order=order, cents=cents, key=ctx.idempotency_key)


@tool(ends_turn=True)
def send_mail(order: str, text: str) -> str:
    """Send the letter to the customer."""
    # The mailer takes no key, so a call that was cut off waits for a person.
    ask("mailer", order=order, text=text)
    return f"Order {order} is settled."


@node
def open_case(ctx: Context) -> str:
    return f"Investigating order {ctx.input['order']}."


@node
def shipping(ctx: Context) -> str:
    return str(ask("carrier", order=ctx.input["order"])["status"])


@node
def findings(ctx: Context) -> object:
    return {result.agent: result.text for result in ctx.results}


def checks(ctx: Context) -> list[object]:
    return [fraud, policy, shipping] if ctx.input["shipped"] else [fraud, policy]


fraud = Agent("fraud", "gemini-3.5-flash", instructions="Judge the risk.", tools=[account_history])
policy = Agent("policy", "deepseek-flash", instructions="Apply our terms.", tools=[ask_legal])
investigation = (
    Graph(
        "investigation",
        [open_case, fraud, policy, shipping, findings],
        description="Checks a claim for fraud, policy and delivery.",
    )
    .route(open_case, checks, [fraud, policy, shipping])
    .edge([fraud, policy, shipping], findings)
)

supervisor = Agent(
    "supervisor",
    "claude-sonnet-5-5",
    description="Decides on refunds.",
    instructions="Have the claim investigated. Then say what we owe.",
    tools=[investigation.as_tool(input=Case)],
)
triage = Agent("triage", "gpt-6-luna", tools=[look_up_order, handoff(supervisor)], route_only=True)
writer = Agent("writer", "claude-sonnet-5-5", instructions="Write to the customer.")
critic = Agent("critic", "gpt-6-luna", instructions="Name a flaw in the letter, or say APPROVED.")
cashier = Agent(
    "cashier",
    "gpt-6-luna",
    instructions="Refund what we owe, and then send the letter. If that is refused, send nothing.",
    tools=[refund, send_mail],
)
payments = Graph("payments", [cashier])


def reviewed(ctx: Context) -> object:
    return payments if "APPROVED" in ctx.results[-1].text else writer


team = (
    Graph(
        "refunds",
        [triage, supervisor, writer, critic, payments],
        budget=Budget(model_calls=80, tool_calls=30),
    )
    .edge(supervisor, writer)
    .edge(writer, critic)
    .route(critic, reviewed, [writer, payments])
)

task = "The teapot of order 1042 arrived in pieces."

order = {"order": "1042"}
script = {
    "triage": [[Call("look_up_order", order), Call("transfer_to_supervisor")]],
    "supervisor": [Call("investigation", order | {"shipped": True}), "We owe 4200 cents."],
    "fraud": [Call("account_history", order), "The risk is low."],
    "policy": [Call("ask_legal", order), "Breakage is covered."],
    "writer": ["You get 42.00 back.", "We are sorry about the teapot. You get 42.00 back."],
    "critic": ["Apologise first.", "APPROVED"],
    "cashier": [
        Call("refund", order | {"cents": 4200}),
        Call("send_mail", order | {"text": "We are sorry about the teapot. You get 42.00 back."}),
    ],
}
