"""Reads a chat as a task. Settings of a model, such as `temperature` and `tools`, are ignored."""

import re
from typing import Literal

from pydantic import Field

from handloom.errors import UsageError
from handloom.gateway.chat.completions.marks import unmarked
from handloom.gateway.chat.media import media_at
from handloom_contracts.messages import Media
from handloom_contracts.values import Value

_ROLE_TAG = re.compile(r"<(?=\s*+/?\s*+(?:system|developer|user|assistant|tool|function)\b)", re.I)


class Image(Value):
    url: str


class File(Value):
    file_data: str
    filename: str | None = None


class Part(Value):
    type: Literal["text", "refusal", "image_url", "file"]
    text: str = ""
    image_url: Image | None = None
    file: File | None = None


class ChatMessage(Value):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [Part(type="text", text=self.content)]
        return self.content or []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text)

    @property
    def media(self) -> list[Media]:
        images = [media_at(p.image_url.url) for p in self.parts if p.image_url]
        return images + [media_at(p.file.file_data, p.file.filename) for p in self.parts if p.file]


class StreamOptions(Value):
    include_usage: bool | None = None


class Metadata(Value):
    thread_id: str | None = None
    """A thread that holds the chat. Only the last message is then read."""


class ChatRequest(Value):
    model: str
    """A team's name."""
    messages: list[ChatMessage]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    metadata: Metadata | None = None
    n: Literal[1] | None = None
    secrets: dict[str, str] = Field(default={}, repr=False)
    """Become the run's `ctx.secrets`."""

    @property
    def thread_id(self) -> str | None:
        return self.metadata.thread_id if self.metadata else None

    @property
    def new_message(self) -> ChatMessage:
        """The user's. Some clients put instructions after it."""
        said = [each for each in self.messages if each.role not in ("system", "developer")]
        if not said or said[-1].role != "user":
            raise UsageError("The last of the messages, system ones aside, must be the user's.")
        return said[-1]

    @property
    def last_reply(self) -> str:
        return next((m.text for m in reversed(self.messages) if m.role == "assistant"), "")


def task_of(chat: ChatRequest) -> tuple[str, list[Media]]:
    """A chat sends its whole history, which its user may have edited, so the task carries it."""
    last = chat.new_message
    earlier = [] if chat.thread_id else [each for each in chat.messages if each is not last]
    media = [each for message in [*earlier, last] for each in message.media]
    if not (history := "\n".join(_quoted(message) for message in earlier if message.text)):
        return last.text, media
    new = _escaped(last.text)
    return f"The chat so far:\n{history}\n\nAnswer the user's new message:\n{new}", media


def _quoted(message: ChatMessage) -> str:
    return f"<{message.role}>\n{_escaped(unmarked(message.text))}\n</{message.role}>"


def _escaped(text: str) -> str:
    """Keeps a user from closing their own message, and writing one as the system."""
    return _ROLE_TAG.sub("&lt;", text)
