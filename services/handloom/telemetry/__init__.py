"""Traces, metrics and logs.

Spans and metrics are made after the fact, from the events that this process appended. Their ids
and times come from the log, so a run is one trace across processes, crashes and pauses.
"""

from handloom.telemetry.context import current_traceparent, traceparent_of
from handloom.telemetry.logs import configure_logging
from handloom.telemetry.recorder import Telemetry

__all__ = ["Telemetry", "configure_logging", "current_traceparent", "traceparent_of"]
