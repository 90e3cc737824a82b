"""Where an MCP server is."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, repr=False)
class Server:
    name: str
    connect_timeout: float
    url: str | None
    token_env: str | None
    headers: dict[str, str]
    command: list[str]
    env: dict[str, str]
    cwd: str | Path | None
    token: str | None = None
    """A run's secret, on a connection of that run's own."""
