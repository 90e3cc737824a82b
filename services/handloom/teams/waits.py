"""Members and tools that wait, for a signal or for a time, and hold no worker meanwhile."""

from datetime import timedelta

from handloom.core.step import Step
from handloom.errors import UsageError
from handloom.teams.control_tools import Scope, Waiting
from handloom.teams.member import CallingNode, Member, Results, name_of
from handloom.user_code.context import Context
from handloom.user_code.options import checked_seconds, is_name_character
from handloom.user_code.values import as_message
from handloom_contracts.facts import Called, Failed, HandedOff, Handoff, Outcome, Replied

Duration = timedelta | float


class Wait(CallingNode):
    """Waits for the signal `name`, and replies with its data.

    After `timeout`, `on_timeout` runs in place of what would follow. With none, the team ends as
    incomplete. Give `signal` if the member's name is to differ from the signal's.
    """

    def __init__(
        self,
        name: str,
        *,
        timeout: Duration | None = None,
        on_timeout: Member | str | None = None,
        signal: str | None = None,
        description: str = "",
    ) -> None:
        tool = wait_for(signal or name, timeout=timeout, name="wait")
        super().__init__(name, description or f"Waits for the signal {tool.signal}.", [tool])
        self.on_timeout = on_timeout

    def hands_to(self, scope: Scope) -> list[str]:
        return [name_of(self.on_timeout)] if self.on_timeout and scope == "team" else []

    async def proceed(self, ctx: Context, step: Step, results: Results) -> Outcome | Called:
        # A retry has no replies yet, and so waits again after a timeout.
        if not results or (results[-1][1].failed and not step.task.replies):
            return self.call(step, "wait")
        if not (result := results[-1][1]).failed:
            return Replied(message=step.task.sign(as_message("assistant", result)))
        if self.on_timeout:
            return HandedOff(handoff=Handoff(target=name_of(self.on_timeout)))
        return Failed(
            reason="wait_timeout", detail=f"{result.text} Retry to wait again.", incomplete=True
        )


class Sleep(CallingNode):
    """Pauses its branch for `duration`, and says nothing."""

    def __init__(self, name: str, duration: Duration, *, description: str = "Pauses.") -> None:
        super().__init__(name, description, [Waiting("sleep", "", "", _seconds(name, duration))])

    async def proceed(self, ctx: Context, step: Step, results: Results) -> Outcome | Called:
        return Replied() if results and not results[-1][1].failed else self.call(step, "sleep")


def wait_for(
    signal: str, *, timeout: Duration | None = None, name: str = "", description: str = ""
) -> Waiting:
    """A tool that waits for a signal. Its result is the signal's data, or an error at `timeout`."""
    signal = checked_signal(signal)
    seconds = None if timeout is None else _seconds(signal, timeout)
    description = description or f"Wait until the signal {signal} arrives."
    return Waiting(name or f"wait_for_{signal}", description, signal, seconds)


def checked_signal(name: object) -> str:
    """Unlike a member's name, it may have dots, as a webhook's `payment.received` does."""
    if not (
        isinstance(name, str)
        and 0 < len(name) <= 48
        and all(is_name_character(c) or c == "." for c in name)
    ):
        raise UsageError(
            f"{name!r:.80} is not a valid name for a signal. Use at most 48 letters, digits, dots, "
            "hyphens and underscores."
        )
    return name


def _seconds(owner: str, duration: Duration) -> float | None:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return checked_seconds(owner, "its time", 0 if seconds is None else seconds)
