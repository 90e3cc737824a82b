"""Teams to serve to other agents."""

import asyncio

from handloom import Agent, File, Graph, Human, node, tool


@node
def host(ctx):
    return "For how many?"


@node
def clerk(ctx):
    return f"Booked: {ctx.messages[-1].content}"


guest = Human("guest", answerer="user")
booking = Graph("booking", [host, guest, clerk], description="Books a table.")
booking.edge(host, guest).edge(guest, clerk)


@tool(approval=True, approver="user")
def send_receipt(to: str) -> File:
    return File("receipt.csv", f"to\n{to}\n")


@tool(approval=True)
def refund(secret_note: str) -> str:
    return "Refunded."


cashier = Agent("cashier", "gpt-6-luna", tools=[send_receipt, refund])


@node
def echo(ctx):
    """Says it back."""
    if ctx.task == "fail":
        raise RuntimeError("The database password is wrong.")
    return ctx.brief


def slow_writer():
    """A node that waits in mid-sentence, and the event that lets it go on."""
    may_finish = asyncio.Event()

    @node
    async def writer(ctx):
        written = ""
        # Whoever has only just begun to listen is sent the text again as it grows.
        while not may_finish.is_set():
            ctx.progress("Singing.")
            ctx.stream("la ")
            written += "la "
            await asyncio.sleep(0.02)
        return f"{written}end."

    return writer, may_finish
