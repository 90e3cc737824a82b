"""Why a model call failed, and whether and when to try again."""

import random
from typing import Literal

from handloom.errors import HandloomError
from handloom.redaction import redact
from handloom_contracts.messages import ToolCall, Usage

ErrorKind = Literal[
    "rate_limited",
    "overloaded",
    "timeout",
    "connection",
    "incomplete_stream",
    "server_error",
    "malformed",
    "quota",
    "auth",
    "not_found",
    "bad_request",
    "overflow",
    "truncated",
    "refused",
    "blocked",
]

# Attempts in all. A kind that is not here would fail the same way again.
_ATTEMPTS: dict[ErrorKind, int] = {
    "rate_limited": 12,
    "overloaded": 8,
    "connection": 6,
    "server_error": 5,
    "incomplete_stream": 5,
    "timeout": 3,
    "malformed": 3,
}
_FIRST_DELAY = 0.5
_LONGEST_DELAY = 60.0
_LONGEST_RETRY_AFTER = 3600.0


class ModelError(HandloomError):
    """One attempt gave no finished answer."""

    def __init__(
        self,
        message: str,
        kind: ErrorKind,
        *,
        retry_after: float | None = None,
        usage: Usage | None = None,
        partial: str = "",
        calls: tuple[ToolCall, ...] = (),
    ) -> None:
        super().__init__(one_line(message))
        self.kind = kind
        self.retry_after = retry_after
        """The seconds that the provider asked us to wait."""
        self.usage = usage
        """What the provider reported before the failure, which is billed."""
        self.partial = partial
        """The text that had arrived."""
        self.calls = calls
        """The tool calls that had arrived, whole or not."""

    @property
    def retryable(self) -> bool:
        return self.kind in _ATTEMPTS


def retry_delay(error: ModelError, tries: int) -> float | None:
    """Seconds to wait after `tries` failed attempts (1 after the first), or None to give up."""
    if tries >= _ATTEMPTS.get(error.kind, 0):
        return None
    if error.retry_after is not None and error.retry_after > _LONGEST_RETRY_AFTER:
        return None
    backoff = min(_FIRST_DELAY * 2.0 ** (tries - 1), _LONGEST_DELAY) * random.uniform(0.5, 1)
    if error.retry_after:
        # Jitter keeps callers that were refused together from returning together.
        return error.retry_after * random.uniform(1, 1.25)
    return backoff


def one_line(text: str) -> str:
    """`text` without secrets, line breaks or anything that a terminal would act on."""
    return " ".join("".join(c if c.isprintable() else " " for c in redact(text)).split())
