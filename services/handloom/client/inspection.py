"""Looking at one thread. All of it reads the log, and none needs the projector."""

from collections.abc import AsyncGenerator
from copy import deepcopy
from typing import Any

from handloom.bus.bus import Bus
from handloom.client.following import Follower
from handloom.client.threads import no_thread, open_thread
from handloom.core.fold import evolve
from handloom.core.shared_state import value_of
from handloom.core.tasks import NodeTask
from handloom.core.thread import Thread
from handloom.core.views.open_waits import OpenWait, open_waits
from handloom.core.views.requests import Request, request_of
from handloom.core.views.results import Result
from handloom.core.views.status import Activity, activity_of
from handloom.core.views.waits import Wait, waits
from handloom.engine.engine import Engine
from handloom.engine.packing import unpack
from handloom.errors import NotFoundError
from handloom.user_code.context import own_copy
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Fact
from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class Snapshot(Value):
    """A thread as of one position."""

    thread_id: str
    position: int
    status: Activity
    team: str
    run_id: str | None
    queued: list[str]
    active: list[str]
    """The task paths of the open steps."""
    messages: list[Message]
    """The outermost team's conversation."""
    state: dict[str, Any]
    requests: list[Request]
    waits: list[OpenWait]
    """The signals and the times that the run waits for."""


async def events(engine: Engine, thread_id: str, after: int) -> AsyncGenerator[Event[Fact]]:
    follower = Follower(engine, thread_id)
    while not await follower.at_end():
        async for event in follower.stored():
            if event.position > after:
                yield await loaded(engine.bus, event)
    if not follower.position:
        raise no_thread(thread_id)


async def snapshot(engine: Engine, thread_id: str, position: int | None) -> Snapshot:
    thread = await _folded(engine, thread_id, position)
    run, load = thread.run, engine.bus.blobs.load
    progress = run.root.progress if run else thread.carryover.progress
    return Snapshot(
        thread_id=thread_id,
        position=thread.position,
        status=activity_of(thread),
        team=run.root.path if run else thread.carryover.team,
        run_id=run.id if run else None,
        queued=[request.run for request in thread.queue],
        active=sorted(p for p, t in run.tasks.items() if isinstance(t, NodeTask)) if run else [],
        messages=[
            own_copy(await load(thread_id, message)) for message in progress.conversation.messages
        ],
        state={
            name: deepcopy(value_of(name, [await load(thread_id, update) for update in updates]))
            for name, updates in progress.state.items()
        },
        requests=await _open_requests(engine.bus, thread),
        waits=open_waits(run),
    )


async def requests(engine: Engine, thread_id: str) -> list[Request]:
    return await _open_requests(engine.bus, (await open_thread(engine, thread_id)).state)


async def with_whats_open(engine: Engine, result: Result) -> Result:
    """Adds what the run waits for, and the thread's pending calls.

    Its caller has followed the thread to the result, so this process's copy is new enough.
    """
    thread = engine.open(result.thread_id).state
    if result.status != "waiting" and not thread.pending:
        return result
    asked = await _open_requests(engine.bus, thread)
    found: dict[str, Any] = {"pending": [request for request in asked if request.background]}
    if result.status == "waiting" and thread.run and thread.run.id == result.run_id:
        own, waits = [each for each in asked if not each.background], open_waits(thread.run)
        reasons = [each.kind for each in own] + ["signal" for each in waits if each.signal]
        reason = reasons[0] if reasons else "sleep" if waits else result.stop_reason
        found |= {"requests": own, "waits": waits, "stop_reason": reason}
    return result.model_copy(update=found)


async def why(engine: Engine, thread_id: str) -> list[Wait]:
    state = (await open_thread(engine, thread_id)).state
    apps = {task.start.app for task in state.run.tasks.values()} if state.run else ()
    current = {app: await engine.bus.releases(app).current_release() for app in apps}
    return list(waits(state, await engine.bus.registry.replicas(), current))


async def loaded(bus: Bus, event: Event[Fact]) -> Event[Fact]:
    """The event with its large values in place."""
    fact = await unpack(event.data, event.thread, bus.blobs)
    return event if fact is event.data else event.model_copy(update={"data": fact})


async def loaded_request(bus: Bus, asked: Event[Asked]) -> Request:
    message = await bus.blobs.load(asked.thread, asked.data.message)
    return request_of(asked, message).model_copy(deep=True)


async def _open_requests(bus: Bus, thread: Thread) -> list[Request]:
    return [await loaded_request(bus, each) for each in thread.requests()]


async def _folded(engine: Engine, thread_id: str, position: int | None) -> Thread:
    now = (await open_thread(engine, thread_id)).state
    if position is None or position == now.position:
        return now
    if not 0 < position < now.position:
        raise NotFoundError(f"Thread {thread_id!r} has positions 1 to {now.position}.")
    then = Thread()
    async for event in Follower(engine, thread_id).up_to(position):
        then = evolve(then, event)
    return then
