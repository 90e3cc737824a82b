"""Turns a team file into a Dockerfile and a stack, with one container for each agent."""
