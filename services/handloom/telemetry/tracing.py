"""Hands finished spans to the OpenTelemetry SDK. Imported only when traces are exported."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cachetools import FIFOCache
from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME
from opentelemetry.sdk.trace import ReadableSpan, SynchronousMultiSpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from handloom.core.drafting import Draft
from handloom.redaction import redact
from handloom.telemetry import conventions, exporters
from handloom.telemetry.context import TRACEPARENT
from handloom.telemetry.resources import resource_for
from handloom.telemetry.spans import Span, has_caller, request_of
from handloom_contracts.messages import Message

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Tracing:
    def __init__(self, names: Sequence[str]) -> None:
        self._with_content = exporters.setting(_CAPTURE) in ("true", "span_only", "span_and_event")
        # A call whose end another process records never collects its prompt from here.
        self._prompts: FIFOCache[str, tuple[str, Sequence[Message]]] = FIFOCache(10_000)
        self._ids = _GivenIds()
        self._tracers: dict[str, trace.Tracer] = {}
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._processor = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
        for name in names:
            exporter = exporters.load("traces", name)
            exporter = exporter if name.startswith("otlp") else _OneServiceAtATime(exporter)
            self._processor.add_span_processor(BatchSpanProcessor(exporter))

    def prompted(self, call_id: str, instructions: str, messages: Sequence[Message]) -> None:
        if self._with_content:
            self._prompts[call_id] = instructions, messages

    def export(self, span: Span, draft: Draft) -> None:
        event, request = draft.event, request_of(draft)
        if not (caller := TRACEPARENT.fullmatch(request.traceparent or "")):
            return
        trace_id, flags = int(caller[1], 16), int(caller[3], 16)
        if not has_caller(request):
            # Every process asks the question that the root span will, and gets the same answer.
            decision = self._sampler.should_sample(Context(), trace_id, "").decision
            flags = decision is Decision.RECORD_AND_SAMPLE
        attributes = conventions.attributes_of(span, event)
        if self._with_content:
            attributes |= conventions.content_of(span)
            if prompt := self._prompts.pop(span.call_id, None):
                attributes |= conventions.prompt_of(*prompt)
        self._ids.trace_id, self._ids.span_id = trace_id, int(span.id, 16)
        started = self._tracer(conventions.service_of(span, event)).start_span(
            conventions.name_of(span),
            _under(trace_id, int(span.parent, 16), flags, Context()) if span.parent else Context(),
            trace.SpanKind.CLIENT if span.kind == "model" else trace.SpanKind.INTERNAL,
            attributes,
            start_time=_nanoseconds(span.start),
        )
        if span.failure:
            started.set_status(trace.StatusCode.ERROR, redact(span.failure.detail))
        # The two times may come from the clocks of two machines.
        started.end(_nanoseconds(max(span.start, event.time)))

    @contextmanager
    def within(self, traceparent: re.Match[str]) -> Iterator[None]:
        trace_id, span_id, flags = (int(part, 16) for part in traceparent.groups())
        token = context.attach(_under(trace_id, span_id, flags, context.get_current()))
        try:
            yield
        finally:
            context.detach(token)

    def close(self) -> None:
        self._processor.shutdown()

    def _tracer(self, service: str) -> trace.Tracer:
        """A service is a provider's property, so each has its own. All share the exporters."""
        if service not in self._tracers:
            self._tracers[service] = TracerProvider(
                self._sampler,
                resource_for(service),
                shutdown_on_exit=False,
                active_span_processor=self._processor,
                id_generator=self._ids,
            ).get_tracer("handloom")
        return self._tracers[service]


def _under(trace_id: int, span_id: int, flags: int, base: Context) -> Context:
    parent = trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags))
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), base)


def _nanoseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND * 1000


class _GivenIds(IdGenerator):
    """Gives the next span the ids that the log chose for it."""

    trace_id = 0
    span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class _OneServiceAtATime(SpanExporter):
    """Exporters such as Zipkin's file a whole batch under the service of its first span."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        batches = defaultdict(list)
        for span in spans:
            batches[span.resource.attributes[SERVICE_NAME]].append(span)
        results = [self._exporter.export(batch) for batch in batches.values()]
        return max(results, key=lambda result: result is SpanExportResult.FAILURE)

    def shutdown(self) -> None:
        self._exporter.shutdown()
