"""What a model can call: functions, MCP servers and the sandbox."""
