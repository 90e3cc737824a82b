"""Follows a run to its result, or a thread without end."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from handloom.client.following import Follower, News
from handloom.client.inspection import loaded, requests, snapshot
from handloom.client.starting import RunOptions as RunOptions
from handloom.client.threads import checked_id, no_thread
from handloom.core.views.results import Result, result_of
from handloom.core.views.run_tracker import RunTracker
from handloom.core.views.streamed_text import StreamedText
from handloom.engine.engine import Engine
from handloom.errors import NotFoundError
from handloom_contracts import facts
from handloom_contracts.deltas import Delta

_CROWD = 250
"""To read a run's events, the server passes over those of every run beside it. Among this many,
hearing each event as it comes costs less than reading them all at the end."""


async def result(engine: Engine, thread_id: str, run_id: str | None, wait: bool) -> Result:
    tracker, live = RunTracker(run_id), engine.bus.subjects.live
    resting = [live(thread_id, facts.RunEnded.type), live(thread_id, facts.RunPaused.type)]
    subjects = resting if engine.bus.followers < _CROWD else [live(thread_id)]
    async with aclosing(_watch(engine, thread_id, tracker, subjects, wait)) as news:
        async for _ in news:
            pass
    events = [await loaded(engine.bus, event) for event in tracker.runs[tracker.run_id or ""]]
    result, request = result_of(events), events[0].data
    if result.status == "waiting":
        mine = [r for r in await requests(engine, thread_id) if r.run_id == result.run_id]
        reason = mine[0].kind if mine else result.stop_reason
        result = result.model_copy(update={"requests": mine, "stop_reason": reason})
    if isinstance(request, facts.RunRequested) and request.team.state:
        state = (await snapshot(engine, thread_id, events[-1].position)).state
        result = result.model_copy(update={"state": state})
    return result


async def stream(
    engine: Engine, thread_id: str, run_id: str | None, wait: bool, after: int
) -> AsyncGenerator[News]:
    subjects = [engine.bus.subjects.live(thread_id), engine.bus.subjects.deltas(thread_id)]
    async with aclosing(_watch(engine, thread_id, RunTracker(run_id), subjects, wait)) as news:
        async for item in _with_text(engine, news, after):
            yield item


async def follow(engine: Engine, thread_id: str, after: int) -> AsyncGenerator[News]:
    async with aclosing(_all(engine, checked_id(thread_id))) as news:
        async for item in _with_text(engine, news, after):
            yield item


async def _all(engine: Engine, thread_id: str) -> AsyncGenerator[News]:
    follower, subjects = Follower(engine.bus, thread_id), engine.bus.subjects
    async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
        async for event in follower.stored():
            yield event
        while True:
            async for item in follower.news():
                yield item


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


async def _watch(
    engine: Engine, thread_id: str, tracker: RunTracker, subjects: list[str], wait: bool
) -> AsyncGenerator[News]:
    follower = _follower(engine, checked_id(thread_id), tracker)
    async with follower.listening(subjects):
        while True:
            async for event in follower.stored():
                tracker.take(event)
            if tracker.run_id in tracker.runs:
                break
            if await follower.at_end():
                missing = NotFoundError(f"Thread {thread_id!r} has no run {tracker.run_id!r}.")
                raise missing if follower.state.position else no_thread(thread_id)
        tracker.settle_on_run()
        for event in sorted(tracker.runs[tracker.run_id], key=lambda event: event.position):
            yield event
        while not await _at_rest(tracker, follower, wait):
            async for item in follower.news():
                if item.run == tracker.run_id if isinstance(item, Delta) else tracker.take(item):
                    yield item


def _follower(engine: Engine, thread_id: str, tracker: RunTracker) -> Follower:
    """If this client has only just started the run, nothing before it needs reading."""
    log = engine.open(thread_id)
    for request in log.state.queue[-1:]:
        is_last = (request.run, request.position) == (tracker.run_id, log.state.position)
        if is_last and request.data.if_busy != "steer":
            tracker.take(request)
            return Follower(engine.bus, thread_id, log.sequence, log.state)
    return Follower(engine.bus, thread_id)


async def _at_rest(tracker: RunTracker, follower: Follower, wait: bool) -> bool:
    can_be_retried = (failed := follower.state.retryable) and failed.id == tracker.run_id
    if tracker.ended and not can_be_retried:
        return True
    # A pause may have been answered, and a failure retried, past what a replica has shown.
    return bool(tracker.ended or (tracker.paused and not wait)) and await follower.at_end()
