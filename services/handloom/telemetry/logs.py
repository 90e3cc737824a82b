"""Standard logging to standard error: as text for people, or as JSON lines for collectors."""

import logging
import re
from datetime import UTC, datetime
from json import dumps

from handloom.redaction import protect_environment, redact
from handloom.telemetry.context import current_traceparent

# Control characters, and the marks that break a line or reverse the text after them.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def configure_logging(json: bool) -> None:
    """Shows Handloom's own lines from INFO up, and everyone else's from WARNING up."""
    protect_environment()
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if json else _Text())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("handloom").setLevel(logging.INFO)
    logging.captureWarnings(True)


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], redact(super().format(record)))
        # Indented, a message's later lines cannot pass for entries of their own.
        return text.replace("\n", "\n  ")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        if traceparent := current_traceparent():
            _, entry["trace_id"], entry["span_id"], _ = traceparent.split("-")
        return dumps({key: redact(value) for key, value in entry.items()})
