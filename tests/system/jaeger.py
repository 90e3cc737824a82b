"""A real Jaeger on loopback, and its traces as read from its API."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from tests.support.ports import free_ports
from tests.telemetry.collector import Span

PROGRAM = Path(__file__).parents[2] / ".tools/jaeger/bin/jaeger-all-in-one"

# Each has a default on all interfaces, so each must be moved.
_LISTENERS = (
    "query.http-server.host-port",
    "collector.zipkin.host-port",
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
)


class Jaeger:
    def __init__(self, query, zipkin):
        self.url = f"http://{query}"
        # This release has no OTLP port.
        self.environment = {
            "OTEL_TRACES_EXPORTER": "zipkin_json",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": f"http://{zipkin}/api/v2/spans",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }

    def get(self, path):
        """The API's data, or None if it has none yet."""
        try:
            with urlopen(f"{self.url}/api/{path}", timeout=30) as response:
                return json.load(response)
        except OSError:
            return None

    def spans(self, trace_id):
        """In the order in which they started."""
        if not (found := self.get(f"traces/{trace_id}")):
            return []
        [trace] = found["data"]
        spans = sorted(trace["spans"], key=lambda span: span["startTime"])
        return [_span(span, trace["processes"][span["processID"]]) for span in spans]


def _span(span, process):
    tags = {tag["key"]: tag["value"] for tag in span["tags"]}
    return Span(
        process["serviceName"],
        span["operationName"],
        span["traceID"].zfill(32),
        span["spanID"].zfill(16),
        next((parent["spanID"].zfill(16) for parent in span["references"]), None),
        span["duration"] / 1e6,
        tags,
        str(tags["error"]) if "error" in tags else None,
    )


@contextmanager
def running_jaeger():
    assert PROGRAM.exists(), "Jaeger is not installed. Run: make test-jaeger"
    addresses = [f"127.0.0.1:{port}" for port in free_ports(len(_LISTENERS))]
    flags = [f"--{name}={address}" for name, address in zip(_LISTENERS, addresses, strict=True)]
    jaeger = Jaeger(*addresses[:2])
    # Jaeger would send traces of its own queries to its default port.
    quiet = {"JAEGER_DISABLED": "true"}
    with subprocess.Popen([PROGRAM, "--log-level=error", *flags], env=quiet) as process:
        try:
            while not jaeger.get("services"):
                assert process.poll() is None, "Jaeger did not start"
                time.sleep(0.05)
            yield jaeger
        finally:
            process.kill()
