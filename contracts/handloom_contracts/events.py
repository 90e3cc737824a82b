"""The envelope of every fact: a CloudEvents 1.0 event in JSON."""

from functools import cache
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import parse_qsl, unquote

from pydantic import AwareDatetime, Field, PositiveInt

from handloom_contracts.facts import FACTS, Fact
from handloom_contracts.values import Value

FORMAT = 2
"""What this version writes."""
READABLE = range(1, FORMAT + 1)
"""Each format only adds to the one before, so older data is read as it is."""
TYPE_PREFIX = "handloom."

F_co = TypeVar("F_co", bound=Fact, covariant=True)


class Envelope(Value):
    """What every event has, whatever its type and format."""

    specversion: Literal["1.0"]
    id: str
    source: str
    type: str
    time: AwareDatetime
    format: int
    thread: str
    position: PositiveInt
    """1 for a thread's first event, and one more for each that follows."""


class Event(Envelope, Generic[F_co]):
    """One entry of a thread's log. Its `data` says what happened."""

    run: str = ""
    task: str = Field(default="", alias="taskpath")
    """The task path of the step or team that this is about, such as `brief/editing#2/writer#1`."""
    namespace: str = ""
    agent: str | None = None
    """The node whose task this is about."""
    to: str | None = None
    """The address that must act on this."""
    model: str | None = None
    app: str | None = None
    """The app of the task that this is about, if it is not the run's own."""
    release: str | None = None
    """On an outcome, a tool's start or a request, the release that ran the step."""
    to_release: str | None = Field(default=None, alias="torelease")
    """On a work item, the release that must take it, if that is not `release`."""
    user: str | None = None
    """The thread's owner."""
    labels_query: str | None = Field(default=None, alias="labels")
    """The thread's labels, written as a URL's query."""
    attempt: int | None = None
    worker: str | None = None
    traceparent: str | None = None
    origin: str | None = None
    """For a copy made by a fork or an import, the thread that it came from."""
    ancestors: str | None = None
    """For a copy of a copy, the threads before that one: subject tokens, between spaces."""
    data: F_co

    @property
    def labels(self) -> dict[str, str]:
        return dict(parse_qsl(self.labels_query or "", keep_blank_values=True))

    @property
    def lineage(self) -> tuple[str, ...]:
        """The threads that it was copied through, oldest first."""
        ancestors = map(unquote, (self.ancestors or "").split())
        return (*ancestors, self.origin) if self.origin else ()

    @property
    def forked_from(self) -> str | None:
        """For a copy, the last other thread that held it. An import under its own id has none."""
        return next((each for each in reversed(self.lineage) if each != self.thread), None)

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True, by_alias=True)


class UnknownEventError(ValueError):
    """A well-formed event of a type or format that is newer than this code."""

    def __init__(self, envelope: Envelope) -> None:
        super().__init__(f"unknown event {envelope.type!r} of format {envelope.format}")
        self.envelope = envelope


@cache
def event_class(name: str) -> type[Event[Any]]:
    fact: Any = FACTS[name]
    return Event[fact]


def decode(body: bytes | str, name: str | None = None) -> Event[Fact]:
    """Raises `ValueError` if malformed. `name`, the subject's type token, saves a parse."""
    if name in FACTS:
        try:
            event = event_class(name).model_validate_json(body)
        except ValueError:
            pass
        else:
            if event.format in READABLE and event.type == TYPE_PREFIX + name:
                return event
    envelope = Envelope.model_validate_json(body)
    name = envelope.type.removeprefix(TYPE_PREFIX)
    if name not in FACTS or envelope.format not in READABLE:
        raise UnknownEventError(envelope)
    return event_class(name).model_validate_json(body)
