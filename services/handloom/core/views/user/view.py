"""Turns a thread's events and streamed text into what its user sees."""

from collections.abc import Iterator

from handloom.core.views.user.items import (
    PlainStatus,
    UserFile,
    UserItem,
    UserMessage,
    UserProgress,
    UserRequest,
    UserStatus,
    UserThread,
)
from handloom.core.views.user.replies import Replies, message_of
from handloom.core.views.user.requests import Requests
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.topology import TeamSpec

_BUSY = ("queued", "running", "steered")
_OVER = ("completed", "incomplete", "failed", "cancelled")


class UserView:
    """Give it every event of a thread, in order. It gives nothing for those up to `after`."""

    def __init__(self, after: int = 0) -> None:
        self._after, self.position = after, 0
        self._queued: dict[str, TeamSpec] = {}
        self._replies: Replies | None = None
        """Of the run that started last."""
        self._requests = Requests()
        self._last_said = self._rested = ""
        self.statuses: dict[str, UserStatus] = {}
        """The latest of each run."""

    @property
    def at_rest(self) -> UserStatus | None:
        """Of the run that paused or ended last, with what the thread is asking the user now."""
        if not self._rested:
            return None
        status = self._status(self._rested, self.statuses[self._rested].status)
        return status.model_copy(update={"position": self.position})

    def reads(self, event: Event[facts.Fact]) -> bool:
        """Whether `add` needs the event's large values loaded."""
        fact = event.data
        if isinstance(fact, facts.RunRequested | facts.RunEnded) or self._requests.reads(fact):
            return True
        is_reply = isinstance(fact, facts.Outcome | facts.ModelReplied)
        return is_reply and bool(self._replies and self._replies.reads(event))

    def add(self, news: Event[facts.Fact] | Delta) -> list[UserItem]:
        if isinstance(news, Delta):
            pieces = self._replies.delta(news) if self._replies else ()
            return [each.model_copy(update={"position": self.position}) for each in pieces]
        self.position = news.position
        if isinstance(news.data, facts.RunPaused | facts.RunEnded):
            self._rested = news.run
        items = [*self._said(news), *self._changed_statuses(news)]
        for item in items:
            if isinstance(item, UserMessage):
                self._last_said = item.text
        if news.position <= self._after:
            return []
        # A reader who is cut off between two items of one event must be given that event again.
        return [
            item.model_copy(update={"position": news.position - (item is not items[-1])})
            for item in items
        ]

    def _said(self, event: Event[facts.Fact]) -> Iterator[UserItem]:
        match fact := event.data:
            case facts.RunRequested():
                self._queued[event.run] = fact.team
                if not fact.resumes:
                    yield message_of(event, "user", fact.message)
            case facts.RunStarted() if team := self._queued.pop(event.run, None):
                self._replies = Replies(event.run, team, self._after)
            case facts.Steered():
                self._queued.pop(fact.request, None)
            case facts.RunEnded():
                self._queued.pop(event.run, None)
            case facts.Progressed():
                yield UserProgress(run=event.run, text=fact.text)
        if self._replies and self._replies.run_id == event.run:
            yield from self._replies.add(event)
        yield from self._requests.add(event, self._last_said)

    def _changed_statuses(self, event: Event[facts.Fact]) -> Iterator[UserStatus]:
        for run_id, status in self._statuses_after(event).items():
            if self.statuses.get(run_id) != (new := self._status(run_id, status)):
                self.statuses[run_id] = new
                yield new

    def _status(self, run_id: str, status: PlainStatus) -> UserStatus:
        if status in _BUSY:
            return UserStatus(run=run_id, status=status)
        requests, staff = self._requests.for_user, self._requests.awaits_staff
        return UserStatus(run=run_id, status=status, requests=requests, awaits_staff=staff)

    def _statuses_after(self, event: Event[facts.Fact]) -> dict[str, PlainStatus]:
        queued: dict[str, PlainStatus] = dict.fromkeys(self._queued, "queued")
        match fact := event.data:
            case facts.RunRequested():
                return {event.run: "queued"}
            case facts.Steered():
                return {fact.request: "steered"}
            case facts.RunPaused():
                return dict.fromkeys([event.run, *self._queued], self._requests.wait)
            case facts.RunEnded():
                return {event.run: fact.status, **queued}
            case facts.RunStarted() | facts.RetryRequested():
                return {event.run: "running"}
        if fact.next and (was := self.statuses.get(event.run)) and was.status != "running":
            return {event.run: "running", **queued}
        return {}


def user_thread(thread_id: str, items: list[UserItem]) -> UserThread:
    """The thread as it stands after all its `items`."""
    kept: dict[tuple[str, str], UserMessage | UserRequest | UserFile] = {}
    statuses: dict[str, PlainStatus] = {}
    progress: dict[str, str] = {}
    current = ""
    for item in items:
        if isinstance(item, UserMessage | UserRequest | UserFile):
            kept[item.run, item.id] = item
        elif isinstance(item, UserProgress):
            progress[item.run] = item.text
        elif isinstance(item, UserStatus):
            statuses[item.run] = item.status
            if item.status == "running" or not current or statuses[current] in _OVER:
                current = item.run
    status = statuses.get(current, "queued")
    return UserThread(
        thread_id=thread_id,
        position=items[-1].position,
        run_id=current,
        status=status,
        progress="" if status in _OVER else progress.get(current, ""),
        items=list(kept.values()),
    )
