"""Counts finished spans. Imported only when metrics are exported.

Labels come from declarations and short lists, never from a thread, a run or a model's words.
"""

from collections.abc import Callable, Iterable, Sequence

from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader

from handloom.telemetry import exporters
from handloom.telemetry.resources import resource_for
from handloom.telemetry.spans import Span
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, RunEnded

Readings = Callable[[], Iterable[tuple[float, dict[str, str]]]]


class Metrics:
    def __init__(self, names: Sequence[str]) -> None:
        readers = [_reader(name) for name in names]
        self._provider = MeterProvider(readers, resource_for("handloom"), shutdown_on_exit=False)
        self._meter = meter = self._provider.get_meter("handloom")
        self._runs = meter.create_counter("handloom.runs", "{run}", "Runs that have ended.")
        self._steps = meter.create_counter("handloom.steps", "{step}", "Steps that have ended.")
        self._cost = meter.create_counter("handloom.cost", "{USD}", "Cost of priced model calls.")
        # The conventions give these boundaries.
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "Tokens used by a model call.",
            explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
        )
        self._seconds = meter.create_histogram(
            "gen_ai.client.operation.duration",
            "s",
            "Duration of a model call.",
            explicit_bucket_boundaries_advisory=[2**power / 100 for power in range(14)],
        )

    def count(self, span: Span, event: Event[Fact]) -> None:
        if span.kind == "step":
            self._steps.add(1, {"gen_ai.agent.name": span.subject, **span.attributes})
        elif span.kind == "model":
            self._model_call(span, event)
        elif isinstance(event.data, RunEnded):
            labels = {"gen_ai.workflow.name": span.subject, "handloom.status": event.data.status}
            self._runs.add(1, labels)

    def _model_call(self, span: Span, event: Event[Fact]) -> None:
        labels = {
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.name": event.agent or "",
            "gen_ai.request.model": span.subject,
            **span.attributes,
        }
        error = {"error.type": span.failure.reason} if span.failure else {}
        self._seconds.record(max(0, (event.time - span.start).total_seconds()), labels | error)
        if (usage := span.usage) and usage.tokens:
            self._tokens.record(usage.input_tokens, labels | {"gen_ai.token.type": "input"})
            self._tokens.record(usage.output_tokens, labels | {"gen_ai.token.type": "output"})
        if usage and usage.cost:
            self._cost.add(usage.cost, labels)

    def gauge(self, name: str, unit: str, description: str, read: Readings) -> None:
        def observe(_: CallbackOptions) -> list[Observation]:
            return [Observation(value, labels) for value, labels in read()]

        self._meter.create_observable_gauge(name, [observe], unit, description)

    def close(self) -> None:
        self._provider.shutdown()


def _reader(name: str) -> MetricReader:
    """Prometheus' exporter is a reader already, because it is scraped."""
    loaded = exporters.load("metrics", name)
    return loaded if isinstance(loaded, MetricReader) else PeriodicExportingMetricReader(loaded)
