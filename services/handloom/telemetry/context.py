"""W3C `traceparent` values: which span a task has, and which span is current."""

import re
import sys
from contextvars import ContextVar

from handloom.core.run import Run

TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})")

entered: ContextVar[str | None] = ContextVar("traceparent", default=None)
"""Set by `Telemetry.within`, so that log lines have trace ids even when nothing is exported."""


class Entered:
    """Sets `entered` for a block. Every step does, and a class is quicker than a generator."""

    def __init__(self, traceparent: str | None) -> None:
        self._traceparent = traceparent if TRACEPARENT.fullmatch(traceparent or "") else None

    def __enter__(self) -> None:
        self._token = entered.set(self._traceparent)

    def __exit__(self, *_: object) -> None:
        entered.reset(self._token)


def traceparent_of(run: Run, key: str) -> str | None:
    """Names the span of a task or of a call, given its key."""
    if not (caller := run.request.traceparent):
        return None
    span_id = key[:16]
    # Only in a run that was retried or forked can a span's id differ from its key.
    if run.root.start.reopened:
        owners = (
            t for t in run.tasks.values() if key == t.start.key or key in getattr(t, "calls", ())
        )
        span_id = next((task.start.span_id(key) for task in owners), span_id)
    return f"{caller[:36]}{span_id}{caller[-3:]}"


def current_traceparent() -> str | None:
    """Names the caller's active span, if there is one."""
    # A program that has not imported OpenTelemetry has no span, and need not pay for the import.
    if trace := sys.modules.get("opentelemetry.trace"):
        span = trace.get_current_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    return entered.get()
