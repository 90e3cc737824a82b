"""Starting a run, and following it to its result."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from handloom.client.base import checked_id, no_thread
from handloom.client.following import Follower, News
from handloom.client.inspection import Inspection
from handloom.client.results import Result, result_of
from handloom.client.shown import Shown
from handloom.client.starting import submit
from handloom.client.watch import Watch
from handloom.errors import NotFoundError, UsageError, problems
from handloom.teams.member import Member, name_of
from handloom.telemetry import current_traceparent
from handloom.user_code.values import jsonable
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.messages import Media
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.topology import Budget

_CROWD = 250
"""To read a run's events, the server passes over those of every run beside it. Among this many,
hearing each event as it comes costs less than reading them all at the end."""


class RunOptions(TypedDict, total=False):
    """See `handloom_contracts.requests.StartRequest`."""

    thread_id: str | None
    request_id: str | None
    media: Sequence[Media]
    config: Mapping[str, Any]
    if_busy: facts.IfBusy
    budget: Budget | None
    limits: Mapping[str, int]
    max_steps: int
    traceparent: str | None
    """By default, that of the caller's current span."""


class Runs(Inspection):
    async def start(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Started:
        """Returns once the request is stored. The run then needs nothing of this process."""
        traceparent = options.pop("traceparent", None)
        given = {"team": name_of(team), "task": jsonable(task), **options}
        try:
            request = StartRequest.model_validate(
                given | {"config": jsonable(given.get("config") or {})}
            )
        except ValidationError as error:
            raise UsageError(f"Correct the request: {problems(error)}") from None
        return await self.submit(request, traceparent)

    async def submit(self, request: StartRequest, traceparent: str | None = None) -> Started:
        """Like `start`, for a request that is already built."""
        return await submit(self.engine, request, traceparent or current_traceparent())

    async def run(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Result:
        """Starts a run and waits until it ends, or must wait for a person."""
        started = await self.start(team, task, **options)
        return await self.result(started.thread_id, started.run_id)

    async def result(
        self, thread_id: str, run_id: str | None = None, *, wait: bool = False
    ) -> Result:
        """Of that run, or the thread's latest. With `wait`, it also waits for people to answer."""
        watch, live = Watch(run_id), self.bus.subjects.live
        resting = [live(thread_id, facts.RunEnded.type), live(thread_id, facts.RunPaused.type)]
        subjects = resting if self.bus.followers < _CROWD else [live(thread_id)]
        async with aclosing(self._watch(thread_id, watch, subjects, wait)) as news:
            async for _ in news:
                pass
        events = [await self._loaded(event) for event in watch.runs[watch.run_id or ""]]
        result, request = result_of(events), events[0].data
        if result.status == "waiting":
            mine = [r for r in await self.requests(thread_id) if r.run_id == result.run_id]
            reason = mine[0].kind if mine else result.stop_reason
            result = result.model_copy(update={"requests": mine, "stop_reason": reason})
        if isinstance(request, facts.RunRequested) and request.team.state:
            state = (await self.snapshot(thread_id, events[-1].position)).state
            result = result.model_copy(update={"state": state})
        return result

    async def stream(
        self, thread_id: str, run_id: str | None = None, *, wait: bool = False, after: int = 0
    ) -> AsyncGenerator[News]:
        """The run's events past `after`, and its text as it is written, until it rests."""
        subjects = [self.bus.subjects.live(thread_id), self.bus.subjects.deltas(thread_id)]
        async with aclosing(self._watch(thread_id, Watch(run_id), subjects, wait)) as news:
            async for item in self._shown(news, after):
                yield item

    async def follow(self, thread_id: str, after: int = 0) -> AsyncGenerator[News]:
        """Like `stream`, but every event of the thread past position `after`, without end."""
        async with aclosing(self._all(checked_id(thread_id))) as news:
            async for item in self._shown(news, after):
                yield item

    async def _all(self, thread_id: str) -> AsyncGenerator[News]:
        follower, subjects = Follower(self.bus, thread_id), self.bus.subjects
        async with follower.listening([subjects.live(thread_id), subjects.deltas(thread_id)]):
            async for event in follower.stored():
                yield event
            while True:
                async for item in follower.news():
                    yield item

    async def _shown(self, news: AsyncGenerator[News], after: int = 0) -> AsyncGenerator[News]:
        shown = Shown()
        async for item in news:
            if isinstance(item, Delta):
                for delta in shown.delta(item):
                    yield delta
            elif item.position <= after:
                shown.skip(item)
            else:
                event = await self._loaded(item)
                for delta in shown.before(event):
                    yield delta
                yield event

    async def _watch(
        self, thread_id: str, watch: Watch, subjects: list[str], wait: bool
    ) -> AsyncGenerator[News]:
        follower = self._follower(checked_id(thread_id), watch)
        async with follower.listening(subjects):
            while True:
                async for event in follower.stored():
                    watch.take(event)
                if watch.run_id in watch.runs:
                    break
                if await follower.at_end():
                    missing = NotFoundError(f"Thread {thread_id!r} has no run {watch.run_id!r}.")
                    raise missing if follower.state.position else no_thread(thread_id)
            watch.settle_on_run()
            for event in sorted(watch.runs[watch.run_id], key=lambda event: event.position):
                yield event
            while not await _at_rest(watch, follower, wait):
                async for item in follower.news():
                    if item.run == watch.run_id if isinstance(item, Delta) else watch.take(item):
                        yield item

    def _follower(self, thread_id: str, watch: Watch) -> Follower:
        """If this client has only just started the run, nothing before it needs reading."""
        log = self.engine.open(thread_id)
        for request in log.state.queue[-1:]:
            is_last = (request.run, request.position) == (watch.run_id, log.state.position)
            if is_last and request.data.if_busy != "steer":
                watch.take(request)
                return Follower(self.bus, thread_id, log.sequence, log.state)
        return Follower(self.bus, thread_id)


async def _at_rest(watch: Watch, follower: Follower, wait: bool) -> bool:
    can_be_retried = (failed := follower.state.retryable) and failed.id == watch.run_id
    if watch.ended and not can_be_retried:
        return True
    # A pause may have been answered, and a failure retried, past what a replica has shown.
    return bool(watch.ended or (watch.paused and not wait)) and await follower.at_end()
