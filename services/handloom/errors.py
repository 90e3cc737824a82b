"""Every error that Handloom raises on purpose. Each message names the cause and the remedy."""


class HandloomError(Exception):
    """The base of them all."""


class UsageError(HandloomError):
    """The caller's mistake: a bad declaration, argument or setting. Retrying will not help."""


class NotFoundError(UsageError):
    """No such team, thread, run or request."""


class ConflictError(UsageError):
    """The thread's state does not allow this: it is busy, say, or the request was answered."""


class UnavailableError(HandloomError):
    """A server or service cannot be reached, or has no room. Retrying may help."""


class UnreadableError(HandloomError):
    """Stored data that this version cannot read."""
