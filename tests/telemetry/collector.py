"""A loopback OTLP/HTTP receiver that decodes the real protobuf."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status


class Span(NamedTuple):
    service: str
    name: str
    trace: str
    id: str
    parent: str | None
    seconds: float
    attributes: dict
    error: str | None


def outline(spans, parent=None):
    """The spans' names, indented under their parents. Fails unless they are one connected tree."""
    assert len({span.trace for span in spans}) == 1
    assert len({span.id for span in spans}) == len(spans)
    assert sum(span.parent == parent for span in spans) == 1

    def beneath(above, indent):
        for span in spans:
            if span.parent == above:
                yield f"{indent}{span.name}{'' if span.error is None else ' !'}"
                yield from beneath(span.id, indent + "  ")

    lines = list(beneath(parent, ""))
    assert len(lines) == len(spans), "some spans have no path to the root"
    return lines


def named(spans, name):
    return [span for span in spans if span.name == name]


def _values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = {"/v1/traces": [], "/v1/metrics": []}
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def everything(self):
        return b"".join(body for bodies in self.bodies.values() for body in bodies)

    @property
    def spans(self):
        """In the order in which they started."""
        found = [
            (span, _values(group.resource.attributes)["service.name"])
            for body in self.bodies["/v1/traces"]
            for group in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]
        return [
            Span(
                service,
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex() or None,
                (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9,
                _values(span.attributes),
                span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
            )
            for span, service in sorted(found, key=lambda pair: pair[0].start_time_unix_nano)
        ]

    def points(self, name):
        """A metric's latest (labels, value) pairs from each process. A histogram gives its sum."""
        latest = {}
        for body in self.bodies["/v1/metrics"]:
            for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                process = _values(group.resource.attributes)["service.instance.id"]
                metrics = (metric for scope in group.scope_metrics for metric in scope.metrics)
                for metric in metrics:
                    if metric.name == name:
                        latest[process] = getattr(metric, metric.WhichOneof("data")).data_points
        return [
            (_values(p.attributes), p.sum if hasattr(p, "sum") else p.as_int or p.as_double)
            for points in latest.values()
            for p in points
        ]

    def total(self, name, labels=None):
        wanted = (labels or {}).items()
        return sum(value for found, value in self.points(name) if wanted <= found.items())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.headers["Content-Type"] == "application/x-protobuf"
        self.server.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
