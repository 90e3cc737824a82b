"""What the user view is made of. A message or a request replaces any earlier one with its id."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Discriminator, JsonValue

from handloom_contracts.messages import Media
from handloom_contracts.values import Value

PlainStatus = Literal[
    "queued",
    "running",
    "steered",
    "waiting_for_user",
    "waiting_for_staff",
    "waiting",
    "completed",
    "incomplete",
    "failed",
    "cancelled",
]
RequestState = Literal["open", "approved", "rejected", "answered", "expired", "withdrawn"]


class _Item(Value):
    run: str
    position: int = 0
    """A stream that is resumed `after` this position misses nothing that follows the item."""


class UserMessage(_Item):
    """One of the user's own messages, or a finished reply to them."""

    kind: Literal["message"] = "message"
    id: str
    """It begins with the position at which the message began."""
    role: Literal["user", "assistant"]
    agent: str | None = None
    """The speaker. The output of a team has none."""
    text: str
    """For a structured value, its JSON."""
    data: JsonValue = None
    media: tuple[Media, ...] = ()
    interim: bool = False
    """The speaker wrote it on the way to its answer, before it called a tool or handed off."""
    cut_short: bool = False
    time: datetime


class UserText(_Item):
    """A piece of a reply that is being written. The message with the same id completes it.

    A piece at offset 0 replaces what was shown, so an empty one withdraws the reply.
    """

    kind: Literal["text"] = "text"
    id: str
    agent: str
    offset: int
    text: str


class UserRequest(_Item):
    """A question for the user, or a call that they are asked to confirm."""

    kind: Literal["question", "confirmation"]
    id: str
    state: RequestState = "open"
    agent: str
    text: str = ""
    """The question."""
    repeats: bool = False
    """The question only repeats the message before it, so a chat need not show it again."""
    tool: str = ""
    arguments: JsonValue = None
    background: bool = False
    """The conversation goes on while it is open."""
    forked: bool = False
    """The thread is a fork of another, which may have made the same call."""
    expires: datetime | None = None


class UserFile(_Item):
    """A file that a tool or a function returned, at any depth. It is downloaded by its id."""

    kind: Literal["file"] = "file"
    id: str
    name: str
    media_type: str
    size: int


class UserProgress(_Item):
    """What a step said with `ctx.progress`."""

    kind: Literal["progress"] = "progress"
    text: str


class UserStatus(_Item):
    """A run's status, with no reason. A queued run waits for whatever the run ahead of it does."""

    kind: Literal["status"] = "status"
    status: PlainStatus
    requests: tuple[UserRequest, ...] = ()
    """If the run waits or has ended, all that the thread is still asking the user."""
    awaits_staff: bool = False
    """If the run waits or has ended, whether a call waits for staff in the background."""


UserItem = Annotated[
    UserMessage | UserText | UserRequest | UserFile | UserProgress | UserStatus,
    Discriminator("kind"),
]


class UserThread(Value):
    """A whole thread in the user view."""

    thread_id: str
    position: int
    """Follow the thread `after` this position to hear what happens next."""
    run_id: str
    """The run under way, or else the latest."""
    status: PlainStatus
    progress: str = ""
    """The latest progress of the run under way."""
    items: list[Annotated[UserMessage | UserRequest | UserFile, Discriminator("kind")]]
