"""Teams for other agents to call, over A2A and MCP. Only `tasks` imports neither SDK."""
