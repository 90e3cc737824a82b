"""A supervisor sends a researcher, a coder and a reviewer to work, each on another provider."""

from handloom import Agent, Supervisor, tool
from handloom.testing import Call


@tool(idempotent=True)
def house_style() -> str:
    """Read the rules that our code follows."""
    return "Use the standard library. Every function has type hints."


researcher = Agent(
    "researcher", "gemini-3.5-flash", description="Finds the rules that apply.", tools=[house_style]
)
coder = Agent("coder", "gpt-6.2-sol", description="Writes Python.")
reviewer = Agent("reviewer", "claude-sonnet-5-5", description="Reviews code, and writes none.")

team = Supervisor(
    "workshop",
    "gpt-6-luna",
    workers=[researcher, coder, reviewer],
    instructions="Research first, then code. Finish once the reviewer is content.",
    max_rounds=6,
    answer_from=coder,
)

task = "Write a function that says whether a year is a leap year."

script = {
    "workshop:chooser": [
        {"next": "researcher", "brief": "Find our rules for code."},
        {"next": "coder", "brief": "Write is_leap."},
        {"next": "reviewer"},
        {"next": "FINISH"},
    ],
    "researcher": [Call("house_style"), "Use the standard library, and type hints."],
    "coder": "import calendar\n\ndef is_leap(year: int) -> bool:\n    return calendar.isleap(year)",
    "reviewer": "It follows the rules.",
}
