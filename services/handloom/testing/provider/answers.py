"""What a script can answer."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from handloom.errors import UsageError

Finish: TypeAlias = Literal["stop", "length", "refusal", "safety", "pause"]


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call. Arguments given as a string are sent as they are, valid JSON or not."""

    name: str
    arguments: dict[str, Any] | str = field(default_factory=dict)
    id: str | None = None


class Hold:
    """Keeps a reply open after `after` chunks, until the test releases it.

    An unstreamed reply is held whole. An async test waits for either event with
    `await asyncio.to_thread(hold.reached.wait, 5)`.
    """

    def __init__(self, after: int = 0) -> None:
        self.after = after
        self.reached = threading.Event()
        self.disconnected = threading.Event()
        self.released: Future[None] = Future()

    def release(self) -> None:
        with suppress(InvalidStateError):
            self.released.set_result(None)


@dataclass(frozen=True, slots=True)
class Say:
    """A reply in full. A chunk is one word of the text, or one piece of a call."""

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    finish: Finish = "stop"
    """With "pause", Claude stops during a web search, and expects its reply to be sent back."""
    delay: float = 0
    """Seconds before the first byte."""
    chunk_delay: float = 0
    """Seconds before each chunk of a stream."""
    hold: Hold | None = None
    cut_after: int | None = None
    """End the stream cleanly after this many chunks. An unstreamed request gets a 500."""
    error_after: int | None = None
    """Send an error inside the stream after this many chunks. An unstreamed request gets a 500."""
    input_tokens: int | None = None
    """Includes cached and cache-write tokens. Each API reports it in its own convention."""
    output_tokens: int | None = None
    """Includes reasoning tokens."""
    reasoning_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def __post_init__(self) -> None:
        if self.finish not in get_args(Finish):
            raise UsageError(f"Unknown finish {self.finish!r}. Use one of {get_args(Finish)}.")


@dataclass(frozen=True, slots=True)
class Fail:
    """An HTTP error in the API's own shape.

    404 means an unknown model, which OpenAI Responses reports as a 400. `quota` makes a 429 the
    kind that waiting does not cure.
    """

    status: int
    retry_after: float | None = None
    quota: bool = False
    message: str | None = None


Answer: TypeAlias = str | dict[str, Any] | Call | Sequence[Call] | Say | Fail
