"""Reads a chat as a task. Settings of a model, such as `temperature` and `tools`, are ignored."""

import re
from typing import Literal

from handloom.errors import UsageError
from handloom_contracts.messages import Media
from handloom_contracts.values import Value

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,(.*)", re.DOTALL)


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
        images = [_media(p.image_url.url, None) for p in self.parts if p.image_url]
        return images + [_media(p.file.file_data, p.file.filename) for p in self.parts if p.file]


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

    @property
    def thread_id(self) -> str | None:
        return self.metadata.thread_id if self.metadata else None


def task_of(chat: ChatRequest) -> tuple[str, list[Media]]:
    """A chat sends its whole history, which its user may have edited, so the task carries it."""
    if not chat.messages or chat.messages[-1].role != "user":
        raise UsageError("The last of the messages must be the user's.")
    messages = chat.messages[-1:] if chat.thread_id else chat.messages
    media = [each for message in messages for each in message.media]
    *earlier, last = messages
    history = "\n".join(f"<{m.role}>\n{m.text}\n</{m.role}>" for m in earlier if m.text)
    if not history:
        return last.text, media
    return f"The chat so far:\n{history}\n\nAnswer the user's new message:\n{last.text}", media


def _media(url: str, name: str | None) -> Media:
    if not (found := _DATA_URL.fullmatch(url)):
        raise UsageError("Send images and files as base64 `data:` URLs. No address is fetched.")
    return Media(media_type=found[1], base64=found[2], name=name)
