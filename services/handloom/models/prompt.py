"""What goes into a model call, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from handloom_contracts.messages import Message, Usage


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of an object."""


@dataclass(frozen=True)
class OutputSchema:
    name: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: Sequence[Message]
    """One agent's view, blobs loaded. Only that agent's own replies have the role `assistant`."""
    tools: Sequence[ToolSchema] = ()
    output: OutputSchema | None = None


@dataclass(frozen=True)
class Completion:
    """A finished answer. Anything less is a `ModelError`."""

    message: Message
    usage: Usage
    finish_reason: Literal["stop", "tool_calls"]
    response_id: str | None
    paused: bool = False
    """The provider paused a long turn. A prompt that ends in `message` asks for the rest."""
