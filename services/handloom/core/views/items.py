"""What a transcript is made of. An item never changes: a later one with the same id replaces it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Discriminator


@dataclass(slots=True)
class Download:
    """A file for the user, without its content."""

    thread_id: str
    id: str
    name: str
    size: int


@dataclass(slots=True)
class Task:
    """A message from the user."""

    text: str
    structured: bool
    """The text is a value, in JSON."""
    attachments: tuple[str, ...]
    queued: bool = True
    kind: Literal["task"] = "task"


@dataclass(slots=True)
class Reply:
    """What a member said."""

    model: str | None
    text: str = ""
    structured: bool = False
    attachments: tuple[str, ...] = ()
    cut_short: bool = False
    writing: bool = False
    """Its model call is open. The item's id is then the `call` of its deltas."""
    files: tuple[Download, ...] = ()
    kind: Literal["reply"] = "reply"


@dataclass(slots=True)
class ToolCall:
    tool: str
    arguments: str = ""
    """As the model wrote them."""
    edited: str | None = None
    """The arguments that it ran with, if a person changed them."""
    result: str | None = None
    failed: bool = False
    files: tuple[Download, ...] = ()
    kind: Literal["call"] = "call"


@dataclass(slots=True)
class Note:
    """Something that happened, which each reader puts in its own words."""

    what: Literal[
        "routed",
        "handed_off",
        "refused",
        "model_failed",
        "cut_off",
        "compacted",
        "answered",
        "failed",
        "steered",
        "retried",
        "forked",
        "restored",
        "waiting",
        "signalled",
        "progress",
        "pending",
        "withdrawn",
        "resumed",
        "adopted",
    ]
    names: tuple[str, ...] = ()
    """What it concerns: members, a model, a person, a signal, a tool, a release or a thread."""
    reason: str = ""
    """A failure's reason, or a person's decision."""
    detail: str = ""
    until: datetime | None = None
    """When a wait ends at the latest."""
    kind: Literal["note"] = "note"


@dataclass(slots=True)
class Team:
    """A visit to a nested team. It is the parent of all that happens in it."""

    name: str
    status: str = "running"
    reason: str = ""
    cause: str = ""
    """The task path of the member that made it fail or end incomplete, if one did."""
    input: str = ""
    """The start of what that member was given."""
    kind: Literal["team"] = "team"


@dataclass(slots=True)
class FanOut:
    """Many tasks that run side by side. It is the parent of its branches."""

    members: tuple[str, ...]
    size: int
    begun: int = 0
    ended: dict[str, int] = field(default_factory=dict)
    """How many branches have ended with each status."""
    kind: Literal["fan_out"] = "fan_out"


@dataclass(slots=True)
class Branch:
    """One task of a fan-out. It is the parent of all that happens in it."""

    name: str
    number: int
    input: str
    status: str = "running"
    kind: Literal["branch"] = "branch"


@dataclass(slots=True)
class Shortfall:
    """A team's budget that the next call did not fit in."""

    team: str
    name: str
    """A field of `Budget`."""
    limit: float
    needed: float


@dataclass(slots=True)
class End:
    """The end of a run."""

    status: str
    reason: str
    detail: str
    cause: str
    """As for a team."""
    limit: int
    """How many turns or steps were taken, if that limit is the reason. A retry needs more."""
    output: str
    """Empty if it only repeats the last reply."""
    structured: bool
    seconds: float
    input: str = ""
    """As for a team."""
    shortfall: Shortfall | None = None
    kind: Literal["end"] = "end"


Content = Annotated[
    Task | Reply | ToolCall | Note | Team | FanOut | Branch | End, Discriminator("kind")
]


@dataclass(slots=True)
class Item:
    id: str
    run: int
    """The position of its run's request. Items are in this order, and then in that of the log."""
    parent: str | None
    """The id of the nested team, fan-out or branch that it is in."""
    agent: str | None
    time: datetime
    content: Content | None
    """None takes the item out of the transcript."""
