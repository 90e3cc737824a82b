import socket
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from handloom.errors import UsageError
from handloom.telemetry import Telemetry, current_traceparent
from tests.telemetry.collector import outline
from tests.telemetry.story import CALLER, USAGE, Story, node, team

RECORD_A_RUN = """
import sys
from handloom.telemetry import Telemetry, current_traceparent
from tests.telemetry.story import Story, node, team

story, telemetry = Story(team("desk", node("writer"))), Telemetry()
story.reply()
for draft in story.drafts:
    with telemetry.within(draft.event.traceparent):
        telemetry.record(draft)
telemetry.close()
print(current_traceparent(), "opentelemetry" in sys.modules)
"""


def a_run(**options):
    story = Story(team("desk", node("writer")), **options)
    story.call_model()
    story.reply(usage=USAGE)
    return story.drafts


def record_in_a_process(root):
    command = [sys.executable, "-c", RECORD_A_RUN]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True, timeout=60)


def test_with_no_variable_set_it_is_silent_and_imports_no_sdk(pytestconfig):
    process = record_in_a_process(pytestconfig.rootpath)
    assert (process.stdout, process.stderr) == ("None False\n", "")


def test_a_collector_that_never_answers_does_not_hold_up_the_exit(pytestconfig, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100000")
        assert record_in_a_process(pytestconfig.rootpath).stdout == "None True\n"


@pytest.mark.parametrize(
    ("variable", "value", "paths"),
    [
        ("OTEL_SDK_DISABLED", "True", []),
        ("OTEL_TRACES_EXPORTER", "none", ["/v1/metrics"]),
        ("OTEL_METRICS_EXPORTER", "none", ["/v1/traces"]),
        ("OTEL_TRACES_EXPORTER", " otlp ", ["/v1/traces", "/v1/metrics"]),
    ],
)
def test_each_signal_can_be_turned_off(export, collector, monkeypatch, variable, value, paths):
    monkeypatch.setenv(variable, value)
    export(a_run())
    assert [path for path, bodies in collector.bodies.items() if bodies] == paths


@pytest.mark.parametrize(
    ("variable", "value"),
    [("OTEL_TRACES_EXPORTER", "jeager"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")],
)
def test_a_bad_setting_is_named(collector, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=f"{value}.*{variable}"):
        Telemetry()


def test_a_service_name_in_the_environment_wins(export, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "newsroom")
    assert {span.service for span in export(a_run())} == {"newsroom"}


def test_sampling_keeps_or_drops_whole_runs(export, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    spans = export([draft for seed in range(20) for draft in a_run(seed=seed)])
    traces = {span.trace for span in spans}
    assert 0 < len(traces) < 20
    for trace in traces:
        assert len(outline([span for span in spans if span.trace == trace])) == 3


@pytest.mark.parametrize("traceparent", [CALLER[:-2] + "00", "nonsense"])
def test_an_unsampled_or_malformed_caller_is_counted_only(export, collector, traceparent):
    assert export(a_run(traceparent=traceparent)) == []
    assert collector.total("handloom.runs") == 1


def test_a_copied_event_adds_nothing(export):
    copies = [d._replace(event=d.event.model_copy(update={"origin": "t-0"})) for d in a_run()]
    assert export(copies) == []


def test_metrics_add_up_over_threads(export, collector):
    export([draft for n in range(3) for draft in a_run(thread=f"thread-{n}", seed=n)])
    assert collector.total("handloom.steps", {"gen_ai.agent.name": "writer"}) == 3
    assert collector.total("handloom.runs", {"handloom.status": "completed"}) == 3
    assert collector.total("handloom.cost") == 0.75
    assert collector.total("gen_ai.client.token.usage", {"gen_ai.token.type": "input"}) == 300
    assert collector.total("gen_ai.client.token.usage", {"gen_ai.token.type": "output"}) == 60
    assert collector.total("gen_ai.client.operation.duration") == 3
    assert b"thread-" not in b"".join(collector.bodies["/v1/metrics"])


def test_a_gauge_is_read_at_export(collector):
    telemetry = Telemetry()
    assert telemetry.metering
    telemetry.gauge("backlog", "{event}", "Waiting work.", lambda: [(7, {"node": "writer"})])
    telemetry.close()
    assert collector.points("backlog") == [({"node": "writer"}, 7)]


def test_a_users_span_nests_under_the_step(collector):
    telemetry, tracer = Telemetry(), TracerProvider(shutdown_on_exit=False).get_tracer("user")
    with telemetry.within(CALLER), tracer.start_as_current_span("query") as span:
        assert span.parent.span_id == int(CALLER[36:52], 16)
        assert current_traceparent() == f"{CALLER[:36]}{span.context.span_id:016x}-01"
    assert current_traceparent() is None
    telemetry.close()
