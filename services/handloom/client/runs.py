"""Follows a run to its result, or a thread without end."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from handloom.client.following import Follower, News
from handloom.client.inspection import loaded, snapshot, with_whats_open
from handloom.client.threads import checked_id, no_thread
from handloom.core.views.results import Result, result_of
from handloom.core.views.run_tracker import RunTracker
from handloom.core.views.streamed_text import StreamedText
from handloom.engine.engine import Engine
from handloom.engine.reading import MalformedError
from handloom.errors import NotFoundError
from handloom.user_code.context import own_copy
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event

_CROWD = 250
"""To read a run's events, the server passes over those of every run beside it. Among this many,
hearing each event as it comes costs less than reading them all at the end."""


async def result(engine: Engine, thread_id: str, run_id: str | None, wait: bool) -> Result:
    follower, tracker = begin(engine, thread_id, run_id)
    # Most threads have one run, so a new one is not worth folding for the cache's sake.
    follower.skims = follower.position == 1
    try:
        return await _result(engine, thread_id, follower, tracker, wait)
    except MalformedError:
        return await _result(
            engine, thread_id, Follower(engine, thread_id), RunTracker(run_id), wait
        )


async def _result(
    engine: Engine, thread_id: str, follower: Follower, tracker: RunTracker, wait: bool
) -> Result:
    live = engine.bus.subjects.live
    resting = [live(thread_id, facts.RunEnded.type), live(thread_id, facts.RunPaused.type)]
    async with follower.listening(resting if engine.bus.followers < _CROWD else [live(thread_id)]):
        async for _ in catch_up(thread_id, follower, tracker):
            pass
        async for _ in _until_at_rest(follower, tracker, wait):
            pass
    events = [own(await loaded(engine.bus, event)) for event in tracker.runs[tracker.run_id or ""]]
    result, request = await with_whats_open(engine, result_of(events)), events[0].data
    if isinstance(request, facts.RunRequested) and request.team.state:
        state = (await snapshot(engine, thread_id, events[-1].position)).state
        result = result.model_copy(update={"state": state})
    return result


async def stream(
    engine: Engine, thread_id: str, run_id: str | None, wait: bool, after: int
) -> AsyncGenerator[News]:
    async with aclosing(_of_run(engine, thread_id, run_id, wait)) as news:
        async for item in _with_text(engine, news, after):
            yield item


async def follow(engine: Engine, thread_id: str, after: int) -> AsyncGenerator[News]:
    async with aclosing(of_thread(engine, thread_id)) as news:
        async for item in _with_text(engine, news, after):
            yield item


async def of_thread(engine: Engine, thread_id: str) -> AsyncGenerator[News]:
    follower, subjects = Follower(engine, thread_id), engine.bus.subjects
    async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
        async for event in follower.stored():
            yield event
        await follower.ask_for_text()
        while True:
            async for item in follower.news():
                yield item


async def _of_run(
    engine: Engine, thread_id: str, run_id: str | None, wait: bool
) -> AsyncGenerator[News]:
    """Only the thread's end shows which events are the run's.

    A slow reader must not make this hold them all, so it finds the run and then reads it again.
    """
    follower, tracker = begin(engine, thread_id, run_id)
    subjects = engine.bus.subjects
    async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
        for request in tracker.runs.get(run_id or "", ()):
            yield own(request)
        starts: dict[str | None, tuple[int, int]] = {}
        steered: dict[str, str] = {}
        place = follower.sequence, follower.position
        async for event in catch_up(thread_id, follower, tracker):
            starts.setdefault(event.run, place)
            place = follower.sequence, follower.position
            if isinstance(event.data, facts.Steered):
                steered[event.data.request] = event.run
            tracker.runs[event.run].clear()
        again = Follower(engine, thread_id, *starts.get(tracker.run_id, place))
        async for event in again.up_to(follower.position):
            if steered.get(event.run, event.run) == tracker.run_id:
                yield event
        await follower.ask_for_text()
        async for item in _until_at_rest(follower, tracker, wait):
            yield item
            tracker.runs.clear()


async def _with_text(
    engine: Engine, news: AsyncGenerator[News], after: int
) -> AsyncGenerator[News]:
    shown = StreamedText()
    async for item in news:
        if isinstance(item, Delta):
            for delta in shown.delta(item):
                yield delta
        elif item.position <= after:
            shown.skip(item)
        else:
            event = await loaded(engine.bus, item)
            for delta in shown.before(event):
                yield delta
            yield event


def own(event: Event[facts.Fact]) -> Event[facts.Fact]:
    """Its caller may change a result in place, and must not change what the caches hold."""
    message = getattr(event.data, "message", None)
    if not message or (copy := own_copy(message)) is message:
        return event
    return event.model_copy(update={"data": event.data.model_copy(update={"message": copy})})


def begin(engine: Engine, thread_id: str, run_id: str | None) -> tuple[Follower, RunTracker]:
    """If this client has only just started the run, nothing before it needs reading."""
    log, tracker = engine.open(checked_id(thread_id)), RunTracker(run_id)
    for request in log.state.queue[-1:]:
        is_last = (request.run, request.position) == (run_id, log.state.position)
        if is_last and request.data.if_busy != "steer":
            tracker.take(request)
            return Follower(engine, thread_id, log.sequence, request.position), tracker
    return Follower(engine, thread_id), tracker


async def catch_up(
    thread_id: str, follower: Follower, tracker: RunTracker
) -> AsyncIterator[Event[facts.Fact]]:
    """Gives the tracker all that is stored, by when it knows its run."""
    while True:
        async for event in follower.stored():
            tracker.take(event)
            yield event
        if tracker.run_id in tracker.runs:
            tracker.settle_on_run()
            return
        if await follower.at_end():
            missing = NotFoundError(f"Thread {thread_id!r} has no run {tracker.run_id!r}.")
            raise missing if follower.position else no_thread(thread_id)


async def _until_at_rest(
    follower: Follower, tracker: RunTracker, wait: bool
) -> AsyncIterator[News]:
    while not await at_rest(follower, tracker, wait):
        async for item in follower.news():
            if item.run == tracker.run_id if isinstance(item, Delta) else tracker.take(item):
                yield item


async def at_rest(follower: Follower, tracker: RunTracker, wait: bool) -> bool:
    if end := tracker.ended:
        unfinished = end.status in ("failed", "incomplete")
        if not unfinished or follower.last_started != tracker.run_id:
            return True
    # A pause may have been answered, and the last run retried, past what a replica has shown.
    return bool(end or (tracker.paused and not wait)) and await follower.at_end()
