"""What a thread is asking people. The user sees their own requests, and of others only a status."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

from handloom.core.calls import expiry
from handloom.core.views.user.items import PlainStatus, RequestState, UserMessage, UserRequest
from handloom.core.views.user.replies import message_of
from handloom_contracts import facts
from handloom_contracts.events import Event

_STATES: dict[facts.Decision, RequestState] = {
    "approve": "approved",
    "reject": "rejected",
    "reply": "answered",
}


class _Open(NamedTuple):
    run: str
    task: str
    call: str
    background: bool
    shown: UserRequest | None
    """None if it is not for the user."""


class Requests:
    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    @property
    def for_user(self) -> tuple[UserRequest, ...]:
        return tuple(each.shown for each in self._open.values() if each.shown)

    @property
    def awaits_staff(self) -> bool:
        return any(each.background and not each.shown for each in self._open.values())

    @property
    def wait(self) -> PlainStatus:
        """Whom a paused run waits for."""
        blocking = [each for each in self._open.values() if not each.background]
        if any(each.shown for each in blocking):
            return "waiting_for_user"
        return "waiting_for_staff" if blocking else "waiting"

    def reads(self, fact: facts.Fact) -> bool:
        """Whether the user may be given the fact's message."""
        if isinstance(fact, facts.Asked):
            return fact.audience == facts.USER and fact.kind != "outcome_unknown"
        if isinstance(fact, facts.Answered) and (asked := self._open.get(fact.request)):
            return bool(asked.shown) and fact.role == facts.USER and fact.decision != "approve"
        return False

    def add(self, event: Event[facts.Fact], last_said: str) -> Iterator[UserRequest | UserMessage]:
        match fact := event.data:
            case facts.Asked():
                shown = _request(event, fact, last_said) if self.reads(fact) else None
                where = event.run, event.task, fact.call, bool(fact.background)
                self._open[fact.request] = _Open(*where, shown)
                yield from filter(None, [shown])
            case facts.Answered():
                is_own = self.reads(fact)
                expired = (fact.by, fact.role) == ("timeout", facts.STAFF)
                yield from self._close(
                    fact.request, "expired" if expired else _STATES[fact.decision]
                )
                if is_own and fact.message:
                    yield message_of(event, "user", fact.message)
            case facts.Withdrawn():
                yield from self._close(fact.request, "withdrawn")
            case facts.ToolFinished(call=call):
                yield from self._drop(lambda each: each.call == call)
            case facts.Outcome():
                yield from self._drop(lambda each: (each.run, each.task) == (event.run, event.task))

    def _drop(self, is_over: Callable[[_Open], bool]) -> Iterator[UserRequest]:
        """A request ends with its call or its step, unless it waits in the background."""
        for request_id, each in list(self._open.items()):
            if not each.background and is_over(each):
                yield from self._close(request_id, "withdrawn")

    def _close(self, request_id: str, state: RequestState) -> Iterator[UserRequest]:
        if (asked := self._open.pop(request_id, None)) and asked.shown:
            yield asked.shown.model_copy(update={"state": state})


def _request(event: Event[facts.Fact], asked: facts.Asked, last_said: str) -> UserRequest:
    is_question = asked.kind == "question"
    text = asked.message.for_user if is_question else ""
    return UserRequest(
        run=event.run,
        kind="question" if is_question else "confirmation",
        id=asked.request,
        agent=event.agent or "",
        text=text,
        repeats=is_question and text == last_said,
        tool="" if is_question else asked.tool,
        arguments=None if is_question else asked.message.data,
        background=bool(asked.background),
        forked=bool(event.forked_from or asked.forked_from),
        expires=expiry(cast("Event[facts.Asked]", event)),
    )
