"""A planner writes tasks with dependencies, and those that are ready run in parallel."""

from handloom import Agent, PlanExecute

analyst = Agent("analyst", "gemini-3.5-flash", description="Studies one subject.")
writer = Agent("writer", "claude-sonnet-5-5", description="Writes the final recommendation.")

team = PlanExecute("report", planner="gpt-6.2-sol", executors=[analyst, writer], max_replans=1)

task = "Should a one-user desktop app use SQLite or PostgreSQL?"

script = {
    "report:planner": {
        "tasks": [
            {"id": "a", "executor": "analyst", "task": "Study the embedded one."},
            {"id": "b", "executor": "analyst", "task": "Study the other."},
            {"id": "c", "executor": "writer", "task": "Recommend one.", "depends_on": ["a", "b"]},
        ]
    },
    "analyst": lambda request: (
        "SQLite is one file." if "embedded" in request.last.text else "PostgreSQL needs a server."
    ),
    "writer": "Use SQLite: there is no server to install.",
}
