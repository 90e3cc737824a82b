"""A request as a script sees it, the same whichever API carried it."""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, TypeAlias

from pydantic_core import from_json, to_json

from handloom.testing.provider.answers import Call

Json: TypeAlias = dict[str, Any]
Api: TypeAlias = Literal["responses", "chat", "anthropic", "gemini"]
Role: TypeAlias = Literal["user", "assistant", "tool"]

CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 3
_TOKENS_PER_MEDIA = 256
_INTRODUCTION = re.compile(r"You are ([^\s.,]+)\.")


@dataclass(slots=True)
class Message:
    """One turn of a request's conversation."""

    role: Role
    text: str = ""
    calls: Sequence[Call] = ()
    media: Sequence[str] = ()
    """The media type of each image or document."""
    call_id: str | None = None
    is_error: bool = False
    """Whether a tool result is marked as failed. OpenAI's two APIs have no such mark."""

    def __str__(self) -> str:
        calls = (f"{call.name}({as_text(call.arguments)})" for call in self.calls)
        return " ".join(filter(None, [f"{self.role}:", self.text, *calls]))


@dataclass(eq=False)
class Request:
    """What a model was sent, in the same form for every API."""

    api: Api
    model: str
    system: str
    messages: list[Message]
    tool_schemas: dict[str, Json] = field(repr=False)
    output_schema: Json | None = field(repr=False)
    stream: bool
    max_output_tokens: int | None
    path: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    body: Json = field(repr=False)
    disconnected: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set if the client leaves before the reply is complete."""

    @property
    def agent(self) -> str | None:
        """The name in the `You are <name>.` that opens the system prompt."""
        match = _INTRODUCTION.match(self.system)
        return match[1] if match else None

    @property
    def tools(self) -> list[str]:
        return list(self.tool_schemas)

    @property
    def text(self) -> str:
        """The whole conversation, calls included, without the system prompt."""
        return "\n".join(map(str, self.messages))

    @property
    def last(self) -> Message:
        return self.messages[-1]

    @property
    def results(self) -> list[str]:
        """The tool results that end the conversation. Empty if it ends on a user turn."""
        tail = takewhile(lambda message: message.role == "tool", reversed(self.messages))
        return [message.text for message in tail][::-1]

    @cached_property
    def input_tokens(self) -> int:
        """The size of the prompt, as it is billed and held against the model's window."""
        characters = len(self.system) + len(to_json(self.body.get("tools") or ""))
        media = 0
        for message in self.messages:
            characters += len(message.text)
            media += len(message.media)
            for call in message.calls:
                characters += len(call.name) + len(to_json(call.arguments))
        overhead = len(self.messages) * _TOKENS_PER_MESSAGE + media * _TOKENS_PER_MEDIA
        return characters // CHARACTERS_PER_TOKEN + overhead


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else to_json(value).decode()


def as_arguments(text: str) -> Json | str:
    """The object that `text` spells, or else `text` itself."""
    try:
        value = from_json(text)
    except ValueError:
        return text
    return value if isinstance(value, dict) else text
