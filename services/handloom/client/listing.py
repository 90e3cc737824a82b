"""Lists across threads. These ask the projector, and reflect every event stored before the call."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from pydantic import ValidationError
from pydantic_core import from_json

from handloom.bus.bus import Bus
from handloom.client.inspection import loaded_request
from handloom.core.views.requests import Request
from handloom.errors import NotFoundError, UnavailableError, UsageError, problems
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked
from handloom_contracts.queries import (
    LARGEST_PAGE,
    PING,
    InboxQuery,
    Page,
    Query,
    ThreadsQuery,
    ThreadSummary,
)
from handloom_contracts.requests import Refusal

T = TypeVar("T")
P = TypeVar("P", bound=Page[Any])

_ONE_TRY = 3.0
_PATIENCE = 10.0
"""Seconds to keep trying while a projector or NATS is slow. Another replica may answer."""
_GRACE = 0.5
"""Seconds for a projector to appear, as it may reconnect just after this client."""


async def threads(
    bus: Bus, labels: Mapping[str, str] | None = None, **terms: Any
) -> Page[ThreadSummary]:
    terms.setdefault("label", [f"{name}={value}" for name, value in (labels or {}).items()])
    return await ask(bus, Page[ThreadSummary], ThreadsQuery, **terms)


async def inbox(bus: Bus, limit: int, cursor: str | None, **whom: Any) -> Page[Request]:
    page = await ask(bus, Page[Event[Asked]], InboxQuery, limit=limit, cursor=cursor, **whom)
    requests = []
    for asked in page.items:
        # Its thread may have been erased since, with its large values.
        with suppress(NotFoundError):
            requests.append(await loaded_request(bus, asked))
    return Page[Request](items=requests, cursor=page.cursor)


async def ask_all(bus: Bus, reply: type[Page[T]], kind: type[Query], **terms: Any) -> list[T]:
    """The items of every page."""
    pages = [await ask(bus, reply, kind, limit=LARGEST_PAGE, **terms)]
    while cursor := pages[-1].cursor:
        pages.append(await ask(bus, reply, kind, limit=LARGEST_PAGE, cursor=cursor, **terms))
    return [item for page in pages for item in page.items]


async def ask(bus: Bus, reply: type[P], kind: type[Query], **terms: Any) -> P:
    try:
        query = kind(**terms).model_dump_json(exclude_defaults=True).encode()
    except ValidationError as error:
        raise UsageError(f"Correct the query: {problems(error)}") from None
    subject, began = bus.subjects.under("query", kind.name), time.monotonic()
    while True:
        patience = _PATIENCE
        try:
            answer = from_json((await bus.nats.request(subject, query, _ONE_TRY)).data)
        except NoRespondersError:
            problem = "The projector is catching up with the log. Try again."
            if not await tell_projectors(bus, PING):
                patience = _GRACE
                problem = "No projector is running. Start one with `handloom projector`."
        except NatsError as error:
            problem = f"The projector did not answer ({error}). Check it and NATS."
        else:
            if "error" not in answer:
                return reply.model_validate(answer)
            refusal = Refusal.model_validate(answer)
            if refusal.error != UnavailableError.__name__:
                missing = refusal.error == NotFoundError.__name__
                raise (NotFoundError if missing else UsageError)(refusal.message)
            problem = refusal.message
        if time.monotonic() - began > patience:
            raise UnavailableError(problem)
        await asyncio.sleep(0.05)


async def tell_projectors(bus: Bus, subject: str) -> bool:
    """Whether any is live."""
    try:
        await bus.nats.request(bus.subjects.under(subject), timeout=_PATIENCE)
    except NoRespondersError:
        return False
    except NatsError as error:
        raise UnavailableError(f"The projector did not answer ({error}). Try again.") from None
    return True
