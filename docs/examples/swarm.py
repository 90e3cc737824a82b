"""Triage, a researcher and a writer hand to each other, with nobody in charge."""

from handloom import Agent, Swarm, tool
from handloom.testing import Call


@tool(idempotent=True)
def opening_hours(branch: str) -> str:
    """Look up when a branch of the library is open."""
    return f"The {branch} branch is open 9:00 to 17:00, Monday to Saturday."


triage = Agent("triage", "gpt-6-luna", description="Passes each request on.", route_only=True)
researcher = Agent(
    "researcher",
    "gemini-3.5-flash",
    description="Looks up facts.",
    instructions="Look up what is needed, then hand to the writer.",
    tools=[opening_hours],
)
writer = Agent("writer", "claude-sonnet-5-5", description="Writes the reply to the visitor.")

team = Swarm(
    "library",
    members=[triage, researcher, writer],
    entry=triage,
    handoffs={"researcher": [writer], "writer": [researcher]},
)

task = "Is the Harbour branch open on Sunday?"

script = {
    "triage": Call("transfer_to_researcher"),
    "researcher": [Call("opening_hours", {"branch": "Harbour"}), Call("transfer_to_writer")],
    "writer": "No. It is open 9:00 to 17:00, Monday to Saturday.",
}
