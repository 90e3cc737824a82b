"""A company of two teams. Each has its own limits, and gives back only its result."""

from handloom import Agent, RoundRobin, Supervisor, TextMention

market = Agent("market", "gemini-3.5-flash", description="Knows what customers want.")
rivals = Agent("rivals", "gpt-6-luna", description="Knows what rivals offer.")
research = Supervisor(
    "research",
    "gpt-6-luna",
    workers=[market, rivals],
    description="Finds out what to build.",
    max_rounds=3,
    synthesise=True,
)

designer = Agent("designer", "claude-sonnet-5-5", description="Specifies a feature in brief.")
tester = Agent("tester", "gpt-6-luna", instructions="Name a gap in the design, or say SHIP.")
development = RoundRobin(
    "development",
    members=[designer, tester],
    description="Designs a feature, and checks the design.",
    stop=TextMention("SHIP", members=[tester]),
    max_turns=6,
    answer_from=designer,
)

team = Supervisor("company", "claude-sonnet-5-5", workers=[research, development], max_rounds=4)

task = "Choose and design the next feature of our notes app."

script = {
    "company:chooser": [
        {"next": "research", "brief": "Find the most wanted feature."},
        {"next": "development", "brief": "Design offline editing."},
        {"next": "FINISH"},
    ],
    "research:chooser": [{"next": "market"}, {"next": "rivals"}, {"next": "FINISH"}],
    "market": "Customers want to edit offline.",
    "rivals": "No rival does that well.",
    "research:synthesiser": "Build offline editing.",
    "designer": ["Queue edits, and sync later.", "Queue edits, and keep both sides of a conflict."],
    "tester": ["What about conflicts?", "SHIP"],
}
