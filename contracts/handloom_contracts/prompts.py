"""How the log says what a model was sent, without repeating what it already holds.

Instructions, tools and settings are *parts*. A thread stores each part once, in the first
`model_started` event that needs it, and names it by its digest from then on. The messages are the
agent's view of the thread at a position, so they are not stored again at all.
"""

from typing import ClassVar

from pydantic import JsonValue

from handloom_contracts.values import Bulky, Value


class PromptReference(Value):
    setup: str
    """The part that names the `instructions`, `tools`, `output` and `settings` parts."""
    at: int = 0
    """The position whose state gave the agent's view. A summary's prompt has no view."""
    messages: str | None = None
    """If the messages are not that view, the last of a chain of parts that lists them.

    Each link is `[earlier link, piece]`, and a piece is a message, or `[start, end]` in the view.
    """


class PromptParts(Bulky):
    """The parts that are new to the thread."""

    bulk: ClassVar = frozenset({"values"})

    digests: tuple[str, ...]
    values: tuple[JsonValue, ...] = ()
