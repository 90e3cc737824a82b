"""Performs the actions that the core chooses for a step: prompts, model calls and tool calls."""
