"""Every error that Handloom raises on purpose. Each message names the cause and the remedy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HandloomError(Exception):
    """The base of them all."""


class UsageError(HandloomError):
    """The caller's mistake: a bad declaration, argument or setting. Retrying will not help."""


class NotFoundError(UsageError):
    """No such team, thread, run or request."""


class ConflictError(UsageError):
    """The thread's state does not allow this: it is busy, say, or the request was answered."""


class ForbiddenError(ConflictError):
    """This person may not do that: the thread is another's, or the request is for another role."""


class UnavailableError(HandloomError):
    """A server or service cannot be reached, or has no room. Retrying may help."""


class UnreadableError(HandloomError):
    """Stored data that this version cannot read."""


class MisfitEventError(HandloomError, ValueError):
    """An event that does not fit its thread. Anything else that the fold raises is a bug."""


class StepError(HandloomError):
    """Fails the step with a named reason."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def problems(error: "ValidationError") -> str:
    """A validation's failures on one line, without the values, which may be secret or huge."""
    found = error.errors(include_url=False, include_input=False)[:8]
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in found)
