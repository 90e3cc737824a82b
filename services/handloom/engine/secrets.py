"""Deletes a run's secrets once its thread has no more use for them.

Whoever appends the event that frees them deletes them. It first sets a timer, so that a worker
does so if that process dies, or when the time for a retry is over.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from handloom.bus.bus import Bus
from handloom.bus.vault import Vault
from handloom.core.thread import Thread
from handloom.errors import HandloomError
from handloom_contracts.events import Event
from handloom_contracts.facts import RunEnded, RunRequested

_AFTER_A_CRASH = timedelta(minutes=1)


def holders(thread: Thread, *, retryable: bool = True) -> list[Event[RunRequested]]:
    """The requests whose secrets may still be read."""
    run = thread.run or (thread.retryable if retryable else None)
    pending = (each.run_request for each in thread.pending.values())
    requests = (*pending, *([run.request] if run else ()), *thread.queue)
    return [request for request in requests if request.data.secrets]


def places(thread: Thread, *, retryable: bool = True) -> set[str]:
    return {request.data.secrets or "" for request in holders(thread, retryable=retryable)}


async def prepare_deletion(bus: Bus, thread_id: str, before: Thread, after: Thread) -> list[str]:
    """Call it before an append. Gives the places to delete once that is stored."""
    if not (held := places(before)) or after.erased:
        return []
    vault, now, kept = Vault(bus, thread_id), bus.clock.now(), places(after)
    for place in held - kept:
        await vault.review_at(place, now + _AFTER_A_CRASH)
    for place in kept & places(before, retryable=False) - places(after, retryable=False):
        await vault.review_at(place, now + max(_retry_time(bus), timedelta(seconds=1)))
    return list(held - kept)


async def delete(bus: Bus, thread_id: str, freed: Sequence[str]) -> None:
    # The events are stored, so a failure here is not theirs. The timer will try again.
    with suppress(HandloomError):
        for place in freed:
            await Vault(bus, thread_id).delete(place)


async def review(bus: Bus, thread_id: str, thread: Thread, place: str, fired: datetime) -> None:
    """What a timer prompts. `thread` must have been read to its end since the timer fired."""
    vault = Vault(bus, thread_id)
    if place in places(thread, retryable=False) or not (sealed := await vault.get(place)):
        return None
    if place in places(thread):
        ending = await bus.js.last(bus.log.stream, bus.subjects.event(thread_id, RunEnded.type))
        ended = datetime.fromisoformat(ending["time"]) if ending else sealed.time
        if (due := max(ended, sealed.time) + _retry_time(bus)) > max(fired, bus.clock.now()):
            return await vault.review_at(place, due)
    return await vault.delete(place)


def _retry_time(bus: Bus) -> timedelta:
    return timedelta(hours=bus.settings.secrets_retry_hours)
