"""Real workers that export by the default protocol, OTLP over HTTP."""

import asyncio
import json
import socket

import pytest

from handloom.testing import Call, Fail, Say
from tests.support.waiting import events_of, until
from tests.telemetry.collector import Collector, named, outline

HIERARCHY = """
    import logging
    from handloom import Parallel, RoundRobin, node

    @node
    def scout(ctx):
        logging.warning("Scouting.")
        return "Seen."

    @node
    def courier(ctx):
        return "Fetched."

    @node
    def clerk(ctx):
        return "Filed."

    field = Parallel("field", [scout, courier], merge=clerk)
    research = RoundRobin("research", [field], max_turns=2)
    team = RoundRobin("company", [research, clerk], max_turns=2)
"""

AGENT = """
    import os
    from handloom import Agent, RoundRobin, tool

    @tool
    def search() -> str:
        '''Search the web.'''
        raise PermissionError(os.environ["SEARCH_API_KEY"])

    team = RoundRobin("desk", [Agent("writer", "gpt-6-luna", tools=[search])], max_turns=1)
"""


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


def exporting_to(url):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_BSP_SCHEDULE_DELAY": "20",
        "OTEL_METRIC_EXPORT_INTERVAL": "100",
    }


async def test_three_levels_have_their_own_paths_in_every_event_span_and_log_line(
    processes, client, collector
):
    file = processes.write(HIERARCHY)
    environment = exporting_to(collector.url) | {"HANDLOOM_LOG_FORMAT": "json"}
    scout, _ = await asyncio.gather(
        processes.serve(file, "scout", **environment),
        processes.serve(file, "courier", "clerk", **environment),
    )
    result = await client.run("company", "Look around.")

    namespaces = {"company": "company", "company/clerk#2": "company"}
    namespaces["company/research#1"] = "company/research"
    for visit in ("field#1", "field#2"):
        for step in ("", "/scout#1", "/courier#2", "/clerk#3"):
            namespaces[f"company/research#1/{visit}{step}"] = "company/research/field"
    await until(lambda: len(collector.spans) >= len(namespaces))
    spans, events = collector.spans, await events_of(client, result.thread_id)
    assert len(outline(spans)) == len(namespaces)
    by_path = {span.attributes["handloom.task_path"]: span for span in spans}
    assert {path: s.attributes["handloom.namespace"] for path, s in by_path.items()} == namespaces
    assert {(event.task, event.namespace) for event in events} == namespaces.items()
    for event in events:
        span, above = by_path[event.task], by_path.get(event.task.rpartition("/")[0])
        assert event.traceparent == f"00-{span.trace}-{span.id}-01"
        assert span.parent == (above and above.id)

    lines = map(json.loads, scout.log.read_text().splitlines())
    logged = [(each["trace_id"], each["span_id"]) for each in lines if each["logger"] == "root"]
    assert logged == [(span.trace, span.id) for span in named(spans, "invoke_agent scout")]


async def test_a_failed_and_retried_run_is_counted_and_traced_without_its_keys(
    processes, client, collector, provider
):
    keys = {"OPENAI_API_KEY": "sk-planted-0123456789", "SEARCH_API_KEY": "planted-9876543210"}
    provider.script = {
        "writer": [
            Say(calls=[Call("search")], input_tokens=100, output_tokens=10),
            Fail(401, message=f"Incorrect key: {keys['OPENAI_API_KEY']}"),
            Say(f"Use {keys['SEARCH_API_KEY']}.", input_tokens=200, output_tokens=20),
        ]
    }
    content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    environment = exporting_to(collector.url) | keys | content
    worker = await processes.serve(processes.write(AGENT), **environment)
    failed = await client.run("desk", f"My key is {keys['OPENAI_API_KEY']}.")
    await client.retry(failed.thread_id)
    result = await client.result(failed.thread_id)

    await until(lambda: len(collector.spans) >= 8 and collector.total("handloom.runs") == 2)
    assert outline(collector.spans) == [
        "invoke_workflow desk !",
        "  invoke_agent writer !",
        "    chat gpt-6-luna",
        "    execute_tool search !",
        "    chat gpt-6-luna !",
        "  invoke_workflow desk",
        "    invoke_agent writer",
        "      chat gpt-6-luna",
    ]
    assert b"My key is [redacted]." in collector.everything
    assert b"planted" not in collector.everything + worker.log.read_bytes()
    assert collector.total("handloom.steps", {"handloom.outcome": "failed"}) == 1
    assert collector.total("gen_ai.client.token.usage", {"gen_ai.token.type": "input"}) == 300
    assert collector.total("handloom.cost") == pytest.approx(result.usage.cost)
    assert result.usage.cost > 0


async def test_a_collector_that_never_answers_holds_up_no_run_and_no_exit(processes, client):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        environment = exporting_to(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        # Anything that waited for an export would outlast the test.
        patience = {"OTEL_EXPORTER_OTLP_TIMEOUT": "100000", "OTEL_METRICS_EXPORTER": "none"}
        worker = await processes.serve(processes.write(HIERARCHY), **environment | patience)
        await client.run("company", "Look around.")
        deaf.settimeout(60)
        with deaf.accept()[0]:
            assert (await client.run("company", "Again.")).status == "completed"
            worker.terminate()
            assert await asyncio.to_thread(worker.wait, 25) == 0
