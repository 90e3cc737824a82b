"""What an app remembers of a user, across threads."""

from typing import Literal

from pydantic import AwareDatetime, JsonValue

from handloom_contracts.values import Value


class MemoryEntry(Value):
    """One thing that is remembered of a user, with where and when it was written."""

    key: str
    value: JsonValue
    thread_id: str | None
    """The thread that wrote it. None if staff did."""
    time: AwareDatetime


class MemoryEvent(Value):
    """One write to a user's memory: a CloudEvents 1.0 event in JSON. It is in no thread's log."""

    specversion: Literal["1.0"]
    id: str
    """The same for every try of one write."""
    source: str
    type: Literal["handloom.remembered", "handloom.forgotten"]
    time: AwareDatetime
    format: int
    app: str
    user: str
    thread: str | None = None
    private: bool = False
    """Only its own thread sees it."""
    data: MemoryEntry | None = None
    """The entry, unless it was forgotten."""
