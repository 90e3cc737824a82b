import json

import pytest

import handloom
from handloom.telemetry import traceparent_of
from handloom_contracts import facts
from handloom_contracts.messages import Message, Usage
from tests.telemetry.collector import named, outline
from tests.telemetry.story import CALLER, USAGE, Story, node, team

SOLO = team("desk", node("writer"))
NESTED = team("company", node("scout"), team("desk", node("writer")))


def test_a_run_is_one_tree_with_a_service_for_each_agent(export):
    story = Story(NESTED)
    story.run_tool(story.choose_tool("search"))
    story.call_model()
    story.reply(usage=USAGE)
    story.reply()
    spans = export(story.drafts)
    assert outline(spans) == [
        "invoke_workflow company",
        "  invoke_agent scout",
        "    chat gpt-6-luna",
        "    execute_tool search",
        "    chat gpt-6-luna",
        "  invoke_workflow desk",
        "    invoke_agent writer",
    ]
    assert {span.service for span in spans} == {"company", "scout", "desk", "writer"}
    [scout] = named(spans, "invoke_agent scout")
    assert (scout.service, scout.seconds) == ("scout", 6)
    assert scout.attributes == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": "t-1",
        "gen_ai.agent.name": "scout",
        "gen_ai.request.model": "gpt-6-luna",
        "gen_ai.usage.input_tokens": 200,
        "gen_ai.usage.output_tokens": 40,
        "handloom.cost": 0.5,
        "handloom.run": "r-1",
        "handloom.namespace": "company",
        "handloom.task_path": "company/scout#1",
        "handloom.outcome": "replied",
    }


def test_every_event_names_a_span_of_the_callers_trace(export):
    story = Story(NESTED, traceparent=CALLER)
    story.reply()
    story.reply()
    spans = export(story.drafts)
    assert outline(spans, parent=CALLER[36:52])[0] == "invoke_workflow company"
    assert {draft.event.traceparent for draft in story.drafts[1:]} == {
        f"{CALLER[:36]}{span.id}-01" for span in spans
    }


def test_a_pause_is_a_span_and_no_error(export):
    story = Story(SOLO)
    key = story.choose_tool("publish")
    story.ask_approval(key)
    story.tell(facts.Answered(request="q-1", decision="approve", by="operator"))
    story.run_tool(key)
    story.reply()
    spans = export(story.drafts)
    assert outline(spans)[2:] == [
        "    chat gpt-6-luna",
        "    wait approval",
        "    execute_tool publish",
    ]
    [wait] = named(spans, "wait approval")
    assert (wait.seconds, wait.attributes["handloom.decision"]) == (2, "approve")


def test_failed_and_lost_calls_are_errors_but_the_step_that_recovers_is_not(export):
    story = Story(SOLO)
    story.call_model()
    story.tell(facts.ModelFailed(model="m", reason="rate_limit", detail="Slow.", usage=Usage()))
    story.call_model()
    story.run_tool(story.choose_tool("search"), failed=True)
    story.reply()
    spans = export(story.drafts)
    assert outline(spans)[:2] == ["invoke_workflow desk", "  invoke_agent writer"]
    reasons = [span.attributes["error.type"] for span in spans if span.error]
    assert reasons == ["rate_limit", "lost", "tool_error"]


def test_a_retried_run_stays_one_trace(export):
    story = Story(team("company", team("desk", node("writer"))))
    for _ in range(2):
        story.tell(facts.Failed(reason="error", detail="No ink."))
        story.control(facts.RetryRequested())
    key = story.choose_tool("search")
    current = [traceparent_of(story.thread.run, k)[36:52] for k in (story.step.start.key, key)]
    story.run_tool(key)
    story.reply()
    spans = export(story.drafts)
    assert outline(spans) == [
        "invoke_workflow company !",
        "  invoke_workflow desk !",
        "    invoke_agent writer !",
        "  invoke_workflow company !",
        "    invoke_workflow desk !",
        "      invoke_agent writer !",
        "  invoke_workflow company",
        "    invoke_workflow desk",
        "      invoke_agent writer",
        "        chat gpt-6-luna",
        "        execute_tool search",
    ]
    assert current == [named(spans, "invoke_agent writer")[-1].id, spans[-1].id]


def test_a_fork_shares_no_span_id_with_its_origin(export):
    story = Story(SOLO)
    story.call_model()
    shared = story.thread
    story.reply(usage=USAGE)
    story.thread = shared
    story.control(facts.Forked())
    story.call_model()
    story.reply(usage=USAGE)
    assert outline(export(story.drafts)).count("  invoke_workflow desk") == 1


def test_a_delegate_hangs_beneath_the_call_that_it_answers(export):
    story = Story(team("desk", node("editor", node("checker"))))
    key = story.choose_tool("checker")
    story.tell(facts.Delegated(call=key, member="checker", message=Message(role="user", text="?")))
    story.reply()
    story.reply()
    assert outline(export(story.drafts))[3:] == [
        "    execute_tool checker",
        "      invoke_agent checker",
    ]


def test_cancelling_closes_every_span_and_is_no_error(export):
    story = Story(SOLO)
    story.ask_approval(story.choose_tool("publish"))
    story.control(facts.CancelRequested())
    spans = export(story.drafts)
    assert len(outline(spans)) == 5
    assert all(span.error is None for span in spans)
    assert named(spans, "wait approval")[0].attributes["handloom.decision"] == "unanswered"


def test_a_run_that_never_started_has_a_span(export):
    story = Story(SOLO)
    story.request(SOLO, "r-2")
    story.control(facts.CancelRequested(), run="r-2")
    [span] = export(story.drafts)
    assert span.attributes["handloom.run"] == "r-2"
    assert span.attributes["handloom.status"] == "cancelled"


def test_a_generated_node_counts_as_its_team(export):
    story = Story(team("desk", node("desk:chooser")))
    story.reply()
    assert {span.service for span in export(story.drafts)} == {"desk"}


def test_content_is_left_out(export, collector):
    story = Story(SOLO, task="private task")
    story.run_tool(story.choose_tool("search", '"private query"'), "private fault", failed=True)
    story.reply("private answer")
    assert len(export(story.drafts)) == 4
    assert b"private" not in collector.everything


@pytest.mark.parametrize("value", ["true", "SPAN_ONLY"])
def test_content_is_given_when_asked_for(export, monkeypatch, value):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", value)
    story = Story(SOLO, task="Écris.")
    story.reply("Fini.")
    [step] = named(export(story.drafts), "invoke_agent writer")
    said = [json.loads(step.attributes[f"gen_ai.{side}.messages"]) for side in ("input", "output")]
    assert said == [
        [{"role": "user", "parts": [{"type": "text", "content": "Écris."}]}],
        [{"role": "assistant", "parts": [{"type": "text", "content": "Fini."}]}],
    ]


def test_a_key_reaches_no_span_or_metric(export, collector, monkeypatch):
    key = 'planted-"0123456789'
    monkeypatch.setenv("ACME_API_KEY", key)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    story = Story(SOLO, task=key, thread=key)
    story.run_tool(story.choose_tool(key, key), key)
    story.tell(facts.Failed(reason="error", detail=f"Refused {key}."))
    [step] = named(export(story.drafts), "invoke_agent writer")
    assert step.error == "Refused [redacted]."
    assert b"planted" not in collector.everything


def test_cached_tokens_have_the_conventions_names(export):
    story = Story(SOLO)
    story.call_model()
    story.reply(usage=USAGE + Usage(cache_read_tokens=60, cache_write_tokens=30))
    [chat] = named(export(story.drafts), "chat gpt-6-luna")
    assert {name: value for name, value in chat.attributes.items() if "cache" in name} == {
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.cache_write.input_tokens": 30,
    }


@pytest.mark.parametrize("capture", ["true", "false"])
async def test_a_model_calls_span_has_its_prompt_if_asked(
    collector, tenant, provider, monkeypatch, capture
):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", capture)
    provider.script = {"clerk": "Bonjour."}
    clerk = handloom.Agent("clerk", "gpt-6-luna", instructions="Answer in French.")
    async with handloom.serve(clerk), handloom.connect() as client:
        await client.run(clerk, "Hello.")
    [chat] = named(collector.spans, "chat gpt-6-luna")
    instructions = chat.attributes.get("gen_ai.system_instructions", "")
    messages = chat.attributes.get("gen_ai.input.messages", "")
    assert ("Answer in French." in instructions) == ("Hello." in messages) == (capture == "true")
