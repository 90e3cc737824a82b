"""A tool call's states, and every transition between them.

The table keeps these rules:

- A call is announced before it runs, and it has exactly one result.
- A call that is found `running` by anyone but the attempt that announced it was cut off.
- A call whose outcome is unknown moves on only by a person's answer, or by its own late result.

A person's turn in a team is a call too. It has no id, and is only asked and answered.
`step.next_action` chooses among the transitions that are open to a call.
"""

from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Any, NamedTuple, cast

from handloom.core.conversation import Turn
from handloom.errors import MisfitEventError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message


class State(StrEnum):
    NEW = auto()
    AWAITING_APPROVAL = auto()
    APPROVED = auto()
    RUNNING = auto()
    CUT_OFF = auto()
    AWAITING_OUTCOME = auto()
    AWAITING_ANSWER = auto()
    ANSWERED = auto()
    """A person has rejected it, or has given its result."""
    AWAITING_SIGNAL = auto()
    SIGNALLED = auto()
    DELEGATING = auto()
    DELEGATED = auto()
    RETURNED = auto()
    FINISHED = auto()


class Trigger(StrEnum):
    START = auto()
    ASK_APPROVAL = auto()
    ASK_QUESTION = auto()
    ASK_OUTCOME = auto()
    APPROVE = auto()
    REPLY_OR_REJECT = auto()
    WAIT = auto()
    SIGNAL = auto()
    DELEGATE = auto()
    START_DELEGATE = auto()
    END_DELEGATE = auto()
    FINISH = auto()
    RETRY_RUN = auto()


_UNSTARTED = (State.NEW, State.APPROVED)
_ACTIONABLE = (*_UNSTARTED, State.RUNNING, State.CUT_OFF)
_ASKABLE = (*_ACTIONABLE, State.ANSWERED)
"""An answer whose signature does not hold is asked for again."""
_AWAITING = (State.AWAITING_APPROVAL, State.AWAITING_OUTCOME, State.AWAITING_ANSWER)
_OPEN = tuple(state for state in State if state != State.FINISHED)

TABLE: list[tuple[tuple[State, ...], Trigger, State]] = [
    (_ACTIONABLE, Trigger.START, State.RUNNING),
    (_ASKABLE, Trigger.ASK_APPROVAL, State.AWAITING_APPROVAL),
    (_ASKABLE, Trigger.ASK_OUTCOME, State.AWAITING_OUTCOME),
    ((*_UNSTARTED, State.ANSWERED), Trigger.ASK_QUESTION, State.AWAITING_ANSWER),
    ((State.AWAITING_APPROVAL, State.AWAITING_OUTCOME), Trigger.APPROVE, State.APPROVED),
    (_AWAITING, Trigger.REPLY_OR_REJECT, State.ANSWERED),
    (_UNSTARTED, Trigger.WAIT, State.AWAITING_SIGNAL),
    ((State.AWAITING_SIGNAL,), Trigger.SIGNAL, State.SIGNALLED),
    (_UNSTARTED, Trigger.DELEGATE, State.DELEGATING),
    ((State.DELEGATING,), Trigger.START_DELEGATE, State.DELEGATED),
    ((State.DELEGATED,), Trigger.END_DELEGATE, State.RETURNED),
    (_OPEN, Trigger.FINISH, State.FINISHED),
    # A retry takes up a call from the state in which the run's end found it.
    ((State.RUNNING, State.AWAITING_OUTCOME), Trigger.RETRY_RUN, State.CUT_OFF),
    (
        (State.AWAITING_APPROVAL, State.AWAITING_ANSWER, State.AWAITING_SIGNAL),
        Trigger.RETRY_RUN,
        State.NEW,
    ),
    ((State.RETURNED,), Trigger.RETRY_RUN, State.DELEGATED),
]

_NEXT = {(state, trigger): after for states, trigger, after in TABLE for state in states}
_ASKS = {
    "approval": Trigger.ASK_APPROVAL,
    "question": Trigger.ASK_QUESTION,
    "outcome_unknown": Trigger.ASK_OUTCOME,
}


class Call(NamedTuple):
    key: str
    """Its idempotency key."""
    id: str = ""
    """What the model called it."""
    name: str = ""
    state: State = State.NEW
    started: datetime | None = None
    in_doubt: bool = False
    """It may have run, though its state does not show that: in a fork's source, for example."""
    asked: Event[facts.Asked] | None = None
    answer: Event[facts.Answered] | None = None
    """The answer to `asked`."""
    earlier_edit: Message | None = None
    """Arguments that a person edited for an earlier request, or an earlier try."""
    wait: Event[facts.WaitStarted] | None = None
    signal: facts.Signalled | None = None
    delegation: facts.Delegated | None = None
    returned: Turn | None = None
    result: Message | None = None
    interrupted_in: State | None = None
    """Its state, if a halt or a delegate that did not finish gave it its result."""

    @property
    def request(self) -> Event[facts.Asked] | None:
        """The request that is still open."""
        return self.asked if self.state in _AWAITING else None

    @property
    def expires(self) -> datetime | None:
        """When its request or its wait runs out."""
        return expiry(self.wait if self.state == State.AWAITING_SIGNAL else self.request)

    @property
    def approval(self) -> Event[facts.Answered] | None:
        return self.answer if self.answer and self.answer.data.decision == "approve" else None

    @property
    def edit(self) -> Message | None:
        """The arguments that a person put in place of the model's."""
        return (self.approval.data.message if self.approval else None) or self.earlier_edit

    @property
    def running(self) -> bool:
        return self.state == State.RUNNING

    @property
    def may_have_run(self) -> bool:
        return self.in_doubt or self.state in (State.RUNNING, State.CUT_OFF, State.AWAITING_OUTCOME)

    @property
    def waits(self) -> bool:
        """It needs a person, a signal or a delegate, and nothing of its step."""
        return self.state not in (*_ASKABLE, State.FINISHED)

    @property
    def due(self) -> bool:
        """A delegate is to be started, or its answer or a signal is to become the result."""
        return self.state in (State.DELEGATING, State.RETURNED, State.SIGNALLED)

    def moved(self, trigger: Trigger, **changes: Any) -> "Call":
        if not (state := _NEXT.get((self.state, trigger))):
            raise MisfitEventError(f"call {self.key} cannot {trigger} while it is {self.state}")
        return self._replace(state=state, **changes)


def evolve(call: Call, event: Event[facts.Fact], halted: bool) -> Call:
    """`halted` says that its step has been closed by a halt, and not by the step's own worker."""
    match fact := event.data:
        case facts.ToolStarted():
            return call.moved(
                Trigger.START, started=event.time, in_doubt=False, earlier_edit=call.edit
            )
        case facts.Asked() if fact.background:
            # The thread takes the request over, and the step goes on to finish the call.
            return call
        case facts.Asked():
            return call.moved(
                _ASKS[fact.kind],
                asked=event,
                answer=None,
                # A request that is repeated for a problem does not take over the edit before it.
                earlier_edit=call.earlier_edit if fact.problem else call.edit,
                in_doubt=call.may_have_run and fact.kind != "outcome_unknown",
            )
        case facts.Answered():
            trigger = Trigger.APPROVE if fact.decision == "approve" else Trigger.REPLY_OR_REJECT
            return call.moved(trigger, answer=event)
        case facts.WaitStarted():
            return call.moved(Trigger.WAIT, wait=event)
        case facts.Delegated():
            return call.moved(Trigger.DELEGATE, delegation=fact, started=event.time)
    interrupted = call.returned.failure if call.returned else halted
    result = cast("facts.ToolFinished", fact).message
    return call.moved(
        Trigger.FINISH, result=result, interrupted_in=call.state if interrupted else None
    )


def retried(call: Call) -> Call:
    """The call when its run is retried. One that finished by itself stays finished."""
    if not (state := call.interrupted_in):
        return call
    state = _NEXT.get((state, Trigger.RETRY_RUN), state)
    return call._replace(state=state, result=None, returned=None, interrupted_in=None)


def expiry(request: Event[facts.Asked | facts.WaitStarted] | None) -> datetime | None:
    if request is None or request.data.seconds is None:
        return None
    return request.time + timedelta(seconds=request.data.seconds)
