"""What counts as a thread's next event. Every reader must agree, so the rule stands here once."""

from contextlib import suppress

from pydantic import ValidationError

from handloom.bus.jetstream import Stored
from handloom.bus.log import subject_of
from handloom.core.fold import evolve
from handloom.core.thread import Thread
from handloom.errors import MisfitEventError, UnreadableError
from handloom_contracts.events import Envelope, Event, UnknownEventError, decode
from handloom_contracts.facts import Erased, Fact
from handloom_contracts.subjects import EventSubject

_UNKNOWN_CHOICE = ("literal_error", "union_tag_invalid", "enum")


class MalformedError(ValueError):
    """A message on a thread's subjects that is not one of its events. Readers pass over it."""


def parse(stored: Stored) -> Event[Fact]:
    """Raises `MalformedError`, or `UnknownEventError` for one that a newer Handloom wrote."""
    subject = EventSubject.parse(stored.subject)
    try:
        event = decode(stored.body, subject.type)
    except ValidationError as error:
        raise _why_unread(stored.body, error) from None
    if event.thread != subject.thread:
        raise MalformedError("its thread is not the one in its subject")
    # NATS permissions and subscribers' filters see only the subject, so the body must agree.
    if subject_of(event) != subject:
        raise MalformedError("its type, agent or address is not the one in its subject")
    return event


def _why_unread(body: bytes, error: ValidationError) -> MalformedError | UnknownEventError:
    """A pattern, status or other choice that this code does not know is one that came later."""
    for problem in error.errors(include_url=False):
        if problem["type"] in _UNKNOWN_CHOICE and problem["loc"][0] == "data":
            with suppress(ValidationError):
                return UnknownEventError(Envelope.model_validate_json(body))
    return MalformedError("it is not a Handloom event")


def advance(
    thread: Thread, stored: Stored, event: Event[Fact] | None = None
) -> tuple[Thread, Event[Fact]]:
    """The state after the next event, and that event. One that does not fold is malformed."""
    event = next_event(stored, thread.position, event)
    if event.origin is not None and thread.position and not thread.copying:
        raise MalformedError("it is a copy, and the thread is already live")
    try:
        return evolve(thread, event), event
    except MisfitEventError as error:
        raise MalformedError(f"it does not fit the thread: {error}") from None


def next_event(stored: Stored, position: int, event: Event[Fact] | None = None) -> Event[Fact]:
    """The event, if it follows `position`. `event` is `stored`, if that has been parsed."""
    try:
        event = event or parse(stored)
    except UnknownEventError as error:
        if error.envelope.position != position + 1:
            raise MalformedError(str(error)) from None
        raise UnreadableError(
            f"Thread {error.envelope.thread!r} has an {error} at position {position + 1}. "
            "Upgrade Handloom to read it."
        ) from None
    if event.position != position + 1 and not isinstance(event.data, Erased):
        raise MalformedError(f"it has position {event.position}, where {position + 1} is next")
    return event
