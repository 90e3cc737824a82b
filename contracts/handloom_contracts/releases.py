"""A release: one version of an app's code."""

from typing import Literal

from handloom_contracts.topology import TeamSpec
from handloom_contracts.values import Value


class Release(Value):
    app: str
    name: str
    number: int = 0
    """Larger for a release that was first seen later."""
    format: int
    """The newest format of events that its workers read."""
    teams: tuple[TeamSpec, ...]
    nodes: dict[str, Literal["code", "calling", "agent", "human"]]
    """The kind of each node."""


class Current(Value):
    """Which of an app's releases takes its new runs."""

    release: str
    newest: int
    """Releases up to this number have had their turn, and are not new when they come up again."""
