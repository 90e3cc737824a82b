"""A run or a thread as its user may see it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime

from handloom.client import runs
from handloom.client.following import Follower, News
from handloom.client.inspection import loaded
from handloom.client.threads import erased, no_thread
from handloom.core.decide import decide
from handloom.core.thread import Thread
from handloom.core.views.run_tracker import RunTracker
from handloom.core.views.status import activity_of
from handloom.core.views.user.items import UserItem, UserStatus, UserThread
from handloom.core.views.user.view import UserView, user_thread
from handloom.engine.engine import Engine
from handloom.errors import UsageError
from handloom_contracts.deltas import Delta
from handloom_contracts.facts import Erased


def is_chosen(view: str | None) -> bool:
    """A misspelt view must not give a user the whole log."""
    if view not in ("user", None):
        raise UsageError(f'There is no view {view!r}. Give view="user", or leave it out.')
    return view == "user"


async def whole(engine: Engine, thread_id: str) -> UserThread:
    if not (items := [item for _, item in await history(engine, thread_id)]):
        raise no_thread(thread_id)
    return user_thread(thread_id, items)


async def history(engine: Engine, thread_id: str) -> list[tuple[datetime, UserItem]]:
    """Every item so far, each with the time of its event."""
    follower, view = Follower(engine, thread_id), UserView()
    items: list[tuple[datetime, UserItem]] = []
    while not await follower.at_end():
        async for event in follower.stored():
            items += ((event.time, item) for item in await _seen(engine, view, event))
    return items


async def follow(engine: Engine, thread_id: str, after: int) -> AsyncGenerator[UserItem]:
    view = UserView(after)
    async with aclosing(runs.of_thread(engine, thread_id)) as news:
        async for each in news:
            for item in await _seen(engine, view, each):
                yield item


async def stream(
    engine: Engine, thread_id: str, run_id: str | None, wait: bool, after: int
) -> AsyncGenerator[UserItem]:
    """The last item is always the run's status."""
    follower, tracker = _begin(engine, thread_id, run_id)
    view, subjects = UserView(after), engine.bus.subjects
    last: UserItem | None = None
    async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
        # Only the thread's end shows which run is meant, so the items wait until then.
        items: list[UserItem] = []
        for request in tracker.runs.get(run_id or "", ()):
            items += await _seen(engine, view, request)
        async for event in runs.catch_up(thread_id, follower, tracker):
            items += await _seen(engine, view, event)
            tracker.runs[event.run].clear()
        for item in items:
            if item.run in (run_id, tracker.run_id):
                yield (last := item)
        items.clear()
        await follower.ask_for_text()
        while not await runs.at_rest(follower, tracker, wait):
            async for news in follower.news():
                if not isinstance(news, Delta):
                    tracker.take(news)
                    tracker.runs.clear()
                for item in await _seen(engine, view, news):
                    if item.run in (run_id, tracker.run_id):
                        yield (last := item)
    if not isinstance(last, UserStatus) or last.run != tracker.run_id:
        yield view.statuses[tracker.run_id or ""].model_copy(update={"position": view.position})


async def until_at_rest(engine: Engine, thread_id: str, after: int) -> AsyncGenerator[UserItem]:
    """All runs past `after`, until the thread waits or is idle. The last item is its status.

    A chat is owed this: an answer or a message may set off, or wait behind, other runs.
    """
    follower, view, log = Follower(engine, thread_id), UserView(after), engine.open(thread_id)
    subjects, last = engine.bus.subjects, None
    async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
        while not await follower.at_end():
            async for event in follower.stored():
                for item in await _seen(engine, view, event):
                    yield (last := item)
        await follower.ask_for_text()
        while not (_rests(log.state, view.position) and await follower.at_end()):
            async for news in follower.news():
                for item in await _seen(engine, view, news):
                    yield (last := item)
    if not (status := view.at_rest):
        raise no_thread(thread_id)
    if last != status:
        yield status


def _rests(thread: Thread, position: int) -> bool:
    return thread.position == position and activity_of(thread) != "running" and not decide(thread)


def _begin(engine: Engine, thread_id: str, run_id: str | None) -> tuple[Follower, RunTracker]:
    """A new run's view depends on earlier events only if the thread has something else open."""
    follower, tracker = runs.begin(engine, thread_id, run_id)
    thread = engine.open(thread_id).state
    if thread.run or thread.pending or len(thread.queue) != 1:
        return Follower(engine, thread_id), RunTracker(run_id)
    return follower, tracker


async def _seen(engine: Engine, view: UserView, news: News) -> list[UserItem]:
    if isinstance(news, Delta):
        return view.add(news)
    if isinstance(news.data, Erased):
        raise erased(news.thread)
    return view.add(await loaded(engine.bus, runs.own(news)) if view.reads(news) else news)
