"""Two apps that use most features at once. Billing is a remote member of the front desk."""

from contextlib import asynccontextmanager

import handloom
from handloom import Agent, Context, File, Remote, Swarm, tool, wait_for
from handloom.testing import Call

MODEL = "gpt-6-luna"
TOKEN = "token-of-alice-1234"
ALICE = {"user": "alice", "secrets": {"bank": TOKEN}, "secret_readers": ["billing"]}


def script(request):
    """A message such as `refund 90` asks for that call. Any other news is repeated."""
    if request.agent == "triage":
        return Call("transfer_to_billing")
    if request.last.role == "tool":
        return f"Clerk: {request.last.text[:200]}"
    said = [message.text for message in request.messages if message.role == "user"]
    for line in reversed("\n".join(said).splitlines()):
        match line.split():
            case ["refund", note]:
                return Call("refund", {"note": note})
            case ["track"]:
                return Call("wait_for_delivered")
            case ["hello"]:
                break
    return "Clerk: hello."


class Shop:
    def __init__(self):
        self.paid = []
        self.front = Swarm("front", [Agent("triage", MODEL), Remote("billing")])

    def billing(self, release="1"):
        @tool(approval=True, background=True, approver="finance")
        async def refund(note: str, ctx: Context) -> list:
            """Pay an order back."""
            self.paid.append((release, note, ctx.secrets.get("bank")))
            ctx.progress(f"Paying for {note}.")
            await ctx.memory.update("refunds", lambda notes: [*notes, note], default=[])
            receipt = File("receipt.txt", f"{note}\n" * 40_000)
            return [f"Paid with {ctx.secrets.get('bank')}.", receipt]

        clerk = Agent(
            "clerk",
            MODEL,
            instructions=lambda ctx: f"You serve {ctx.user}.",
            tools=[refund, wait_for("delivered", timeout=3600)],
        )
        return Swarm("billing", [clerk])

    @asynccontextmanager
    async def open(self, **options):
        async with handloom.serve(self.billing(), **options), handloom.serve(self.front, **options):
            yield


async def approve(client, thread):
    """Approves the thread's one request, and gives the result of the run that makes the call."""
    [request] = await client.requests(thread)
    started = await client.approve(thread, request.id, by="fay", role="finance")
    return await client.result(thread, started.run_id)
