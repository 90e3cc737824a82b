import pytest

from handloom import redaction
from handloom.telemetry import Telemetry, recorder
from tests.telemetry.collector import Collector


@pytest.fixture(autouse=True)
def _no_known_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", ())


@pytest.fixture
def collector(monkeypatch):
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setattr(recorder, "SECONDS_TO_FLUSH", 60)
        yield collector


@pytest.fixture
def export(collector, caplog):
    """Deals drafts out to two recorders that share nothing, as two processes would."""

    def export(drafts):
        processes = [Telemetry(), Telemetry()]
        for number, draft in enumerate(drafts):
            processes[number % 2].record(draft)
        for process in processes:
            process.close()
        assert not caplog.records
        return collector.spans

    return export
