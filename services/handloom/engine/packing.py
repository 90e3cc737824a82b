"""Makes a fact fit for the log: no secrets in it, and its large values by reference."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from handloom.bus.blobs import Blobs
from handloom.core.teams import stop
from handloom.errors import UsageError, problems
from handloom.redaction import redact_json
from handloom_contracts.facts import Fact, Handoff
from handloom_contracts.messages import Message
from handloom_contracts.topology import TeamSpec
from handloom_contracts.values import Bulky

F = TypeVar("F", bound=Fact)
M = TypeVar("M", bound=BaseModel)

LARGEST_INLINE = 32 << 10
LARGEST_EVENT = 900 << 10
LARGEST_VALUE = 64 << 20
# Room for the headers and the fields that stand around a fact.
_ENVELOPE = 8 << 10
# The parser reads 200 levels, and envelopes, pages and exports add some of their own.
_DEEPEST, _HEADROOM = 180, 20


async def pack(fact: F, thread: str, team: TeamSpec | None, blobs: Blobs) -> F:
    """`team` is the run's, whose stop phrases must be found before the text leaves the event."""
    text = _encoded(fact)
    if (size := len(text.encode())) > LARGEST_VALUE:
        raise UsageError(
            f"A value of {size >> 20} MiB is over the limit of {LARGEST_VALUE >> 20} MiB. "
            "Store it elsewhere, and pass its address."
        )
    _check_readable(fact, text)
    if (cleaned := redact_json(text)) != text:
        fact = _parsed(fact, cleaned)
    if size <= LARGEST_INLINE:
        return fact
    phrases = stop.phrases(team, nested=True) if team else []

    async def stash(value: Bulky) -> Bulky:
        if value.blob or len(_encoded(value).encode()) < LARGEST_INLINE // 4:
            return value
        found = [p for p in phrases if isinstance(value, Message) and stop.mentions(value, p)]
        return await blobs.stash(thread, value, found)

    fact = await map_bulk(fact, stash)
    largest = min(LARGEST_EVENT, blobs.largest_message - _ENVELOPE)
    if len(_encoded(fact).encode()) > largest:
        raise UsageError(
            f"A {fact.type} event would be over {largest >> 10} KiB. Keep config, names and "
            "reasons short, and put large values in the task or a reply."
        )
    return fact


async def unpack(fact: F, thread: str, blobs: Blobs) -> F:
    """The fact with its large values loaded."""
    return await map_bulk(fact, lambda value: blobs.load(thread, value))


async def map_bulk(holder: M, change: Callable[[Bulky], Awaitable[Bulky]]) -> M:
    """Applies `change` to each value in a fact that may be large."""
    changed: dict[str, Any] = {}
    for name, value in vars(holder).items():
        if isinstance(value, Bulky | Handoff):
            new = await (change(value) if isinstance(value, Bulky) else map_bulk(value, change))
            if new is not value:
                changed[name] = new
    return holder.model_copy(update=changed) if changed else holder


def digests_in(holder: BaseModel) -> Iterator[str]:
    """Of the blobs that a fact refers to."""
    for value in vars(holder).values():
        if isinstance(value, Handoff):
            yield from digests_in(value)
        elif isinstance(value, Bulky) and value.blob:
            yield value.blob.digest


def _encoded(value: BaseModel) -> str:
    try:
        return value.model_dump_json(exclude_defaults=True)
    except PydanticSerializationError as error:
        raise UsageError(f"A value cannot be stored as JSON in UTF-8: {error}") from None


def _check_readable(fact: Fact, text: str) -> None:
    """An event that does not parse back would stop its thread for good."""
    try:
        from_json("[" * _HEADROOM + text + "]" * _HEADROOM)
    except ValueError as error:
        if "recursion" in str(error):
            raise UsageError(f"A value is nested over {_DEEPEST} deep. Flatten it.") from None
        raise UsageError("A number has over 4,300 digits. Give it as text.") from None
    parsed = _parsed(fact, text)
    # NaN and infinity are written as null.
    if "null" in text and parsed != fact:
        try:
            from_json(to_json(fact.model_dump(), inf_nan_mode="constants"), allow_inf_nan=False)
        except ValueError:
            raise UsageError("JSON cannot hold NaN or infinity. Give None, or text.") from None


def _parsed(fact: F, text: str) -> F:
    try:
        return fact.model_validate_json(text)
    except ValidationError as error:
        raise UsageError(f"A {fact.type} event cannot be stored: {problems(error)}.") from None
