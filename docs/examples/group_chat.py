"""A group chat. A function picks the speaker where a rule decides, and a model elsewhere."""

from handloom import Agent, Context, Selector, TextMention

chair = Agent(
    "chair",
    "claude-sonnet-5-5",
    description="Opens the meeting, and closes it once both experts have spoken.",
    instructions="To close, give the decision in a line that starts with DECIDED.",
)
engineer = Agent("engineer", "gpt-6-luna", description="Knows what can be built.")
accountant = Agent("accountant", "gemini-3.5-flash", description="Knows what things cost.")


def chair_opens(ctx: Context) -> str | None:
    return "chair" if ctx.messages[-1].role == "user" else None


team = Selector(
    "meeting",
    members=[chair, engineer, accountant],
    select=chair_opens,
    model="gpt-6-luna",
    stop=TextMention("DECIDED", members=[chair]),
    max_turns=8,
)

task = "Should we put solar panels on the depot?"

script = {
    "meeting:chooser": [{"next": "engineer"}, {"next": "accountant"}, {"next": "chair"}],
    "chair": ["Can the roof take them, and do they pay?", "DECIDED: we install them."],
    "engineer": "The roof can take them.",
    "accountant": "They pay for themselves in seven years.",
}
