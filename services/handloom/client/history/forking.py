"""Makes a new thread from another, or from an export."""

import asyncio
import secrets
from functools import partial

from handloom.client.following import Follower
from handloom.client.history.copying import Copy, copied, copy, live_length, read_thread
from handloom.client.history.exports import Source, read_export
from handloom.engine.engine import Engine
from handloom.errors import ConflictError, NotFoundError
from handloom_contracts.facts import Forked


async def fork(
    engine: Engine, thread_id: str, position: int | None, new_thread_id: str | None, effects: bool
) -> Copy:
    length = await live_length(engine, thread_id)
    events = [event async for event in Follower(engine, thread_id).up_to(length)]
    target = secrets.token_hex(6) if new_thread_id is None else new_thread_id
    if position is None:
        # The source may have grown since the try that this one repeats.
        there = await read_thread(engine, target)
        position = copied(there) if 0 < copied(there) < len(there) else len(events)
        position = min(position, len(events))
    if not 0 < position <= len(events):
        raise NotFoundError(f"Thread {thread_id!r} has positions 1 to {len(events)}.")
    if target == thread_id:
        raise ConflictError("A thread cannot be forked onto itself. Give another thread id.")
    blob = partial(engine.bus.blobs.get, thread_id)
    return await copy(engine, events, position, target, blob, ask_first=not effects)


async def import_thread(
    engine: Engine, source: Source, new_thread_id: str | None, effects: bool
) -> Copy:
    export = await asyncio.to_thread(read_export, source)
    events = export.events
    target = events[0].thread if new_thread_id is None else new_thread_id
    forks = [event.data for event in events if isinstance(event.data, Forked)]
    ask_first = not effects and (target != events[0].thread or any(f.ask_first for f in forks[-1:]))
    return await copy(engine, events, len(events), target, export.blob, ask_first=ask_first)
