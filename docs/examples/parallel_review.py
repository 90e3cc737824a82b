"""Three reviewers work at once, none sees another's answer, and an editor merges them."""

from handloom import Agent, Parallel

security = Agent("security", "claude-sonnet-5-5", description="Reviews code for security alone.")
speed = Agent("speed", "gpt-6-luna", description="Reviews code for speed alone.")
style = Agent("style", "gemini-3.5-flash", description="Reviews code for style alone.")
editor = Agent("editor", "gpt-6.2-sol", description="Merges reviews into one, worst fault first.")

team = Parallel("review", members=[security, speed, style], merge=editor)

task = """Review: db.execute(f"SELECT * FROM users WHERE name = '{n}'")"""

script = {
    "security": "It allows SQL injection.",
    "speed": "It fetches every column.",
    "style": "`n` is a poor name.",
    "editor": "Use a bound parameter. Then select fewer columns, and rename `n`.",
}
