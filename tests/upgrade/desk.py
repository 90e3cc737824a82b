"""A program that both versions can run. As a script, it leaves a run waiting in each way."""

import os
from pathlib import Path

import handloom
from handloom import Agent, Human, OutcomeUnknownError, RoundRobin, node, tool

# Large enough for the object store.
HISTORY = "An old order. " * 30_000


def _record(effect):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(effect, file=ledger)


@tool(approval=True)
def refund(cents: int) -> str:
    """Pay an order back."""
    _record(f"refund {cents}")
    return f"Refunded {cents}."


@tool
def ship(order: int) -> str:
    """Send a parcel."""
    _record(f"ship {order}")
    raise OutcomeUnknownError("The carrier hung up.")


@node
def archive(ctx):
    return HISTORY


@node
def measure(ctx):
    return f"{len(ctx.messages[1].text)} characters, and {ctx.messages[-1].text}"


TEAMS = [
    Agent("clerk", "gpt-6-luna", tools=[refund, ship]),
    RoundRobin("review", [archive, Human("editor"), measure], max_turns=3),
    RoundRobin("hurry", [Human("boss", timeout=5)], max_turns=1),
]

if __name__ == "__main__":
    with handloom.connect() as client:
        with handloom.serve(*TEAMS):
            client.run("clerk", "Hello.", thread_id="finished")
            client.run("clerk", "Refund.", thread_id="approval")
            client.start("clerk", "Thanks.", thread_id="approval", request_id="queued")
            client.run("clerk", "Ship.", thread_id="unknown")
            client.run("review", "Check.", thread_id="question")
            client.run("hurry", "Quick.", thread_id="timer")
        client.start("clerk", "Anyone?", thread_id="unstarted")
        client.backup("tenant.backup")
        for thread in ("finished", "approval", "unknown", "question", "timer", "unstarted"):
            client.export(thread, f"{thread}.jsonl")
