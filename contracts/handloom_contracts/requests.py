"""Requests and replies over core NATS."""

from typing import Annotated

from pydantic import Field, JsonValue, PositiveInt

from handloom_contracts.facts import IfBusy
from handloom_contracts.messages import Media
from handloom_contracts.topology import Budget
from handloom_contracts.values import Value

MaxSteps = Annotated[int, Field(gt=0, le=10_000_000)]
UserId = Annotated[str, Field(min_length=1, max_length=256)]
_LabelName = Annotated[str, Field(min_length=1, max_length=64, pattern="^[^=]*$")]
Labels = dict[_LabelName, Annotated[str, Field(max_length=256)]]


class StartRequest(Value, extra="forbid"):
    """Gives a task to a deployed team. Send it to `handloom.<tenant>.start`."""

    team: str
    task: JsonValue
    """Text, or a structured value."""
    media: tuple[Media, ...] = ()
    thread_id: str | None = None
    """The thread to continue. By default, a new one."""
    request_id: str | None = None
    """Becomes the run's id. A request that is repeated, to the same team, counts once."""
    config: dict[str, JsonValue] = {}
    if_busy: IfBusy = "queue"
    budget: Budget | None = None
    """Replaces the limits that it sets in the team's own budget."""
    limits: dict[str, PositiveInt] = {}
    """Turn limits for this run, by the name of a team or an agent."""
    max_steps: MaxSteps = 20_000
    user: UserId | None = None
    """Whom the run is for. A thread's first run makes that person its owner, for good."""
    labels: Labels = {}
    """Added to the thread's labels, by which threads, events and costs can be picked."""
    secrets: dict[str, str] = Field(default={}, repr=False)
    """Become `ctx.secrets`. They are kept encrypted, outside the log, until the run ends."""
    secret_readers: tuple[str, ...] = ()
    """The apps that may read them, beside the team's own."""


class RetryRequest(Value, extra="forbid"):
    """What a retry changes. A run that a limit cut off needs a higher one."""

    budget: Budget | None = None
    """Replaces the limits that it sets."""
    team: str | None = None
    """The nested team whose budget it is. By default, the outermost."""
    limits: dict[str, PositiveInt] = {}
    """New turn limits, by the name of a team or an agent."""
    max_steps: MaxSteps | None = None


class Started(Value):
    thread_id: str
    run_id: str


class Refusal(Value):
    error: str
    """The kind: `UsageError`, `NotFoundError`, `ConflictError` or `UnavailableError`."""
    message: str
