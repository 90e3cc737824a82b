"""Messages and usage, in a form that no provider owns."""

import mimetypes
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue
from pydantic_core import to_json

from handloom_contracts.values import Blob, Bulky, Value


class ToolCall(Value):
    id: str
    """Not empty and unique in its message. Providers do reuse ids in later messages."""
    name: str
    arguments: str = ""
    """JSON text as the model wrote it, which may be invalid."""


class Media(Value):
    """An image or a PDF."""

    media_type: str
    base64: str
    name: str | None = None


class File(Value):
    """A file of any type for the user: `File("sales.csv", content)`. Models see only its name."""

    name: str = Field(pattern=r"^[^\x00-\x1f\x7f/\\]{1,255}$")
    """With no folder in it."""
    media_type: str = Field(pattern=r"^[\w.+-]+/[\w.+-]+(;[ -~]*)?$", max_length=255)
    id: str = Field(pattern="^[0-9a-f]{24}$")
    """A digest of its name and content, by which it is downloaded."""
    size: int
    base64: str = Field("", repr=False)

    def __init__(
        self,
        /,
        name: str = "",
        content: bytes | str | None = None,
        media_type: str = "",
        **stored: Any,
    ) -> None:
        """Text is saved as UTF-8. By default, the media type is guessed from the name."""
        # Pydantic calls this for a stored file too, which has the fields and no `content`.
        if isinstance(content, str | bytes | bytearray | memoryview):
            raw = content.encode() if isinstance(content, str) else bytes(content)
            digest = sha256(f"{name}/".encode() + raw).hexdigest()[:24]
            stored = {"id": digest, "size": len(raw), "base64": b64encode(raw).decode()}
        elif not stored:
            raise ValueError(f"Give the file {name!r} its content, as bytes or as text.")
        if not media_type:
            guess, compression = mimetypes.guess_type(str(name))
            media_type = guess if guess and not compression else "application/octet-stream"
        super().__init__(**stored | {"name": name, "media_type": media_type})

    @property
    def content(self) -> bytes:
        return b64decode(self.base64)

    @property
    def label(self) -> str:
        """What a model is told in its place."""
        return f"(The user has been given the file {self.name}, of {self.size:,} bytes.)"


class Native(Value):
    """A reply in its provider's own form, kept for its opaque reasoning and signatures."""

    origin: str
    """Where it may be sent back. Only the adapter that wrote it reads it."""
    items: tuple[JsonValue, ...]


class Message(Bulky):
    """A task, a reply or a tool's result, in no provider's form."""

    bulk: ClassVar = frozenset({"text", "user_text", "data", "media", "files", "calls", "native"})

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    user_text: str | None = None
    """What the user view shows in place of a `text` that quotes tool calls or errors."""
    data: JsonValue = None
    """A structured value: a typed output, a handoff's payload or a task's input."""
    media: tuple[Media, ...] = ()
    files: tuple[File, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """For a tool's result, the call that it answers."""
    failed: bool = False
    """A tool's result that is an error, or a reply that was cut short."""
    native: Native | None = None
    agent: str | None = None
    namespace: str | None = None
    model: str | None = None

    @property
    def content(self) -> str:
        """The text, or else the data as JSON."""
        return self.text if self.text or self.data is None else to_json(self.data).decode()

    @property
    def for_user(self) -> str:
        return self.content if self.user_text is None else self.user_text

    @property
    def value(self) -> JsonValue:
        """The data, or else the text."""
        return self.text if self.data is None else self.data

    def stub(self, blob: Blob) -> Self:
        """Keeps which calls were made, without their arguments, and which files it has."""
        calls = tuple(ToolCall(id=call.id, name=call.name) for call in self.calls)
        files = tuple(file.model_copy(update={"base64": ""}) for file in self.files)
        return super().stub(blob).model_copy(update={"calls": calls, "files": files})

    def item(self, index: int) -> "Message":
        """One element of `data`, as a task of its own."""
        if self.blob:
            return Message(role="user", blob=self.blob.model_copy(update={"item": index}))
        if not isinstance(self.data, list):
            raise TypeError("Only a message whose data is a list has items.")
        value = self.data[index]
        return Message(role="user", text=value if isinstance(value, str) else "", data=value)


class Usage(Value):
    """Counts that mean the same on every provider."""

    model_calls: int = 0
    input_tokens: int = 0
    """All input, cache reads and writes included."""
    output_tokens: int = 0
    """All output, reasoning included."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float = 0.0
    """US dollars, for the calls that have a price."""
    unpriced_calls: int = 0
    """Calls whose price is unknown. They are missing from `cost`; they were not free."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})
