"""What a step can do next. `step.next_action` chooses, and `agents.executor` performs."""

from collections.abc import Sequence
from dataclasses import dataclass

from handloom.core.calls import Call
from handloom_contracts.facts import Answered, Asked, WaitStarted
from handloom_contracts.messages import Message


@dataclass(frozen=True)
class RunCode:
    """Run the node's own code, which ends the step or opens a call."""


@dataclass(frozen=True)
class CallModel:
    """Ask the agent's model what comes next."""


@dataclass(frozen=True)
class Resume:
    """Open again a background call that has been answered."""

    asked: Asked


@dataclass(frozen=True)
class Split:
    """Take each series of calls forward, side by side. The calls are given by their keys."""

    series: Sequence[Sequence[str]]


@dataclass(frozen=True)
class CheckCall:
    """Run the user's code that judges a call: its argument types, hooks and approval rule."""


@dataclass(frozen=True)
class RunTool:
    """Announce the call, and make it."""


@dataclass(frozen=True)
class Recover:
    """Ask the tool what a call that was cut off did."""


@dataclass(frozen=True)
class Ask:
    """Ask a person, or wait for a signal."""

    request: Asked | WaitStarted


@dataclass(frozen=True)
class Delegate:
    """Give the call to the member that answers it."""


@dataclass(frozen=True)
class FinishCall:
    """Record the call's result, or a person's answer as its result."""

    result: Message | Answered


@dataclass(frozen=True)
class Finish:
    """End the step with the outcome of this call, or else of all the last reply's calls."""

    call: Call | None = None


@dataclass(frozen=True)
class Fail:
    reason: str
    detail: str


@dataclass(frozen=True)
class Wait:
    """There is nothing to do until a person, a signal or a delegate has answered."""


StepAction = RunCode | CallModel | Resume | Split | Finish | Fail
CallAction = CheckCall | RunTool | Recover | Delegate | FinishCall
Action = StepAction | CallAction | Ask | Wait
