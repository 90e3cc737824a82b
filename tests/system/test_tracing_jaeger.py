"""Runs of real workers, read back from a real Jaeger. `make test-jaeger` runs these."""

import asyncio

import pytest
from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import handloom
from handloom.testing import Call, Fail, Say
from tests.support.waiting import events_of, until
from tests.system.jaeger import running_jaeger
from tests.telemetry.collector import named, outline

MIXED = """
    from handloom import Agent, Supervisor

    researcher = Agent("researcher", "gpt-6-luna", description="Finds facts.")
    analyst = Agent("analyst", "gemini-3.5-flash", description="Weighs them.")
    writer = Agent("writer", "deepseek-flash", description="Writes.")
    team = Supervisor("brief", "claude-sonnet-5-5", [researcher, analyst, writer])
"""

NEWSROOM = """
    from handloom import Agent, RoundRobin, Supervisor, tool

    @tool(approval=True)
    def publish(title: str) -> str:
        '''Put the story online.'''
        return "Published."

    researcher = Agent("researcher", "gpt-6-luna", description="Finds facts.")
    writer = Agent("writer", "gemini-3.5-flash")
    editor = Agent("editor", "deepseek-flash", tools=[publish])
    desk = RoundRobin("desk", [writer, editor], max_turns=2, description="Writes and publishes.")
    team = Supervisor("newsroom", "claude-sonnet-5-5", [researcher, desk])
"""


@pytest.fixture(scope="module")
def jaeger():
    with running_jaeger() as jaeger:
        yield jaeger


async def spans_of(jaeger, trace_id, count):
    await until(lambda: len(jaeger.spans(trace_id)) >= count)
    return jaeger.spans(trace_id)


async def test_a_mixed_provider_run_is_one_trace_with_a_service_for_each_agent(
    jaeger, processes, client, provider
):
    workers = {
        "researcher": ("gpt-6-luna", "openai"),
        "analyst": ("gemini-3.5-flash", "gcp.gemini"),
        "writer": ("deepseek-flash", "deepseek"),
    }
    provider.script = {
        "brief:chooser": [{"next": name} for name in (*workers, "FINISH")],
        **{name: [Say("A private answer.", input_tokens=120, output_tokens=7)] for name in workers},
    }
    file = processes.write(MIXED)
    await asyncio.gather(
        *(processes.serve(file, name, **jaeger.environment) for name in ("brief", *workers))
    )
    result = await client.run("brief", "A private task.")

    request, *_ = await events_of(client, result.thread_id)
    spans = await spans_of(jaeger, request.traceparent.split("-")[1], 15)
    assert len(outline(spans)) == 15
    assert {span.service for span in spans} == {"brief", *workers}
    assert "private" not in repr(spans)
    for number, (name, (model, provider_name)) in enumerate(workers.items(), 1):
        [step], [call] = named(spans, f"invoke_agent {name}"), named(spans, f"chat {model}")
        expected = {
            "gen_ai.agent.name": name,
            "gen_ai.conversation.id": result.thread_id,
            "gen_ai.request.model": model,
            "gen_ai.usage.input_tokens": "120",
            "gen_ai.usage.output_tokens": "7",
            "handloom.namespace": "brief",
            "handloom.task_path": f"brief/{name}#{2 * number}",
        }
        for span in (step, call):
            assert span.service == name
            assert {key: str(span.attributes[key]) for key in expected} == expected
        assert (call.parent, call.attributes["gen_ai.provider.name"]) == (step.id, provider_name)


async def test_a_nested_team_a_retry_and_an_approval_across_a_restart_are_one_trace(
    jaeger, processes, client, provider, monkeypatch
):
    provider.script = {
        "newsroom:chooser": [{"next": name} for name in ("researcher", "desk", "FINISH")],
        "researcher": [Fail(503), "Found."],
        "writer": ["Drafted."],
        "editor": [Call("publish", {"title": "Electric cars"}), "It is online."],
    }
    file = processes.write(NEWSROOM)
    names = ("editor", "writer", "researcher", "newsroom")
    editor, *_ = await asyncio.gather(
        *(processes.serve(file, name, **jaeger.environment) for name in names)
    )
    site = TracerProvider(resource=Resource({"service.name": "website"}), shutdown_on_exit=False)
    endpoint = jaeger.environment["OTEL_EXPORTER_ZIPKIN_ENDPOINT"]
    site.add_span_processor(SimpleSpanProcessor(ZipkinExporter(endpoint=endpoint)))

    with site.get_tracer("website").start_as_current_span("POST /stories") as caller:
        trace_id = f"{caller.context.trace_id:032x}"
        waiting = await client.run("newsroom", "Cover electric cars.")
        await until(lambda: named(jaeger.spans(trace_id), "chat deepseek-flash"))
        editor.kill()
        await processes.serve(file, "editor", **jaeger.environment)
        [request] = waiting.requests
        # A wait's span comes from the process that ends it.
        for name, value in jaeger.environment.items():
            monkeypatch.setenv(name, value)
        async with handloom.connect() as approver:
            await approver.approve(waiting.thread_id, request.id)
        assert (await client.result(waiting.thread_id)).status == "completed"

    chooser = ["    invoke_agent newsroom:chooser", "      chat claude-sonnet-5-5"]
    expected = [
        "POST /stories",
        "  invoke_workflow newsroom",
        *chooser,
        "    invoke_agent researcher",
        "      chat gpt-6-luna !",
        "      chat gpt-6-luna",
        *chooser,
        "    invoke_workflow desk",
        "      invoke_agent writer",
        "        chat gemini-3.5-flash",
        "      invoke_agent editor",
        "        chat deepseek-flash",
        "        wait approval",
        "        execute_tool publish",
        "        chat deepseek-flash",
        *chooser,
    ]
    assert outline(await spans_of(jaeger, trace_id, len(expected))) == expected
