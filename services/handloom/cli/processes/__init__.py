"""Runs a command as a process, and starts and watches its child processes."""
