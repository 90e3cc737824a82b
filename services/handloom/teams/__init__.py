"""What users declare: agents, functions, tools and teams, and what each does in its step."""
