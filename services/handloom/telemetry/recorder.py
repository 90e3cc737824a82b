"""A process's telemetry. It imports the OpenTelemetry SDK only if something is to be exported."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock, Thread
from typing import TYPE_CHECKING

from handloom.core.drafting import Draft
from handloom.redaction import protect_environment
from handloom.telemetry import exporters
from handloom.telemetry.context import TRACEPARENT, Entered
from handloom.telemetry.spans import ended_by
from handloom_contracts.messages import Message

if TYPE_CHECKING:
    from handloom.telemetry.metrics import Metrics, Readings
    from handloom.telemetry.tracing import Tracing

logger = logging.getLogger("handloom.telemetry")

SECONDS_TO_FLUSH = 1.0


class Telemetry:
    """Configured by the standard `OTEL_*` variables. The global providers are left to users."""

    def __init__(self) -> None:
        protect_environment()
        self._tracing: Tracing | None = None
        self._metrics: Metrics | None = None
        self._lock = Lock()
        if names := exporters.chosen("traces"):
            from handloom.telemetry import tracing

            self._tracing = tracing.Tracing(names)
        if names := exporters.chosen("metrics"):
            from handloom.telemetry import metrics

            self._metrics = metrics.Metrics(names)

    @property
    def metering(self) -> bool:
        """Whether metrics are exported, and so whether gauges are worth keeping fresh."""
        return self._metrics is not None

    def prompted(self, call_id: str, instructions: str, messages: Sequence[Message]) -> None:
        """Gives the span of that `model_started` event its prompt, if content is asked for."""
        if self._tracing:
            with self._lock:
                self._tracing.prompted(call_id, instructions, messages)

    def record(self, draft: Draft) -> None:
        """Call once for each event that this process appended. It neither blocks nor raises."""
        tracing, metrics = self._tracing, self._metrics
        if not (tracing or metrics) or draft.event.origin:
            return
        try:
            with self._lock:
                for span in ended_by(draft):
                    if tracing:
                        tracing.export(span, draft)
                    if metrics:
                        metrics.count(span, draft.event)
        except Exception:
            logger.exception("Event %s is in the log, but not in the telemetry.", draft.event.id)

    def within(self, traceparent: str | None) -> AbstractContextManager[object]:
        """Makes a span current, so that users' own spans and log lines nest under it."""
        return self._traced(traceparent) if self._tracing else Entered(traceparent)

    @contextmanager
    def _traced(self, traceparent: str | None) -> Iterator[None]:
        tracing, span = self._tracing, TRACEPARENT.fullmatch(traceparent or "")
        with Entered(traceparent), tracing.within(span) if tracing and span else nullcontext():
            yield

    def gauge(self, name: str, unit: str, description: str, read: "Readings") -> None:
        """`read` gives values with their labels. It is called from another thread."""
        if self._metrics:
            self._metrics.gauge(name, unit, description, read)

    def close(self) -> None:
        """Sends what is buffered, and gives up on a collector that does not take it in time."""
        signals = [signal for signal in (self._tracing, self._metrics) if signal]
        self._tracing = self._metrics = None
        flushes = [Thread(target=signal.close, daemon=True) for signal in signals]
        deadline = time.monotonic() + SECONDS_TO_FLUSH
        for flush in flushes:
            flush.start()
        for flush in flushes:
            flush.join(deadline - time.monotonic())
