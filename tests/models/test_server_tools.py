"""Turns in which the provider runs tools itself: pauses, citations and what they cost."""

import json
from pathlib import Path

import pytest

from handloom import Agent, Budget
from handloom.models import Model, bound, complete
from handloom.testing import Harness, Say
from tests.models.common import CLAUDE, GEMINI, GPT, prompt, served, streamed_or_not, user, values

RECORDINGS = Path(__file__).resolve().parents[3] / "shared" / "faults" / "recordings"


def play(canned, name):
    if not RECORDINGS.exists():
        pytest.skip("no recordings in ../shared")
    recording = json.loads((RECORDINGS / f"{name}.json").read_text())
    canned.answer(recording["response"], recording["status"], recording["content_type"])


def kinds(message):
    return [block["type"] for block in message["content"]]


@streamed_or_not
@pytest.mark.parametrize("text", ["Searching.", ""])
async def test_a_paused_turn_goes_back_as_it_is(provider, stream, text):
    provider.script = {"": [Say(text, finish="pause"), Say(text, finish="pause"), "Done.", "Yes."]}
    model, messages, paused = Model(CLAUDE, stream=stream), [user()], []

    for _ in range(3):
        completion = await complete(model, prompt(*messages))
        messages.append(completion.message)
        paused.append(completion.paused)
    await complete(model, prompt(*messages, user("Sure?")))

    assert paused == [True, True, False]
    _, first, second = provider.requests[2].body["messages"]
    assert kinds(first) == ["thinking", *["text"] * bool(text), "server_tool_use"]
    assert kinds(second)[0] == "web_search_tool_result"
    assert "Continue." not in provider.requests[-1].text


@pytest.mark.parametrize("text", ["Searching.", ""])
@pytest.mark.parametrize("name", [CLAUDE, "claude-sonnet-4-5", GPT, GEMINI])
async def test_a_paused_turn_can_be_left_unfinished(provider, name, text):
    provider.script = {"": [Say(text, finish="pause"), "Fine.", "Fine.", "Fine."]}
    paused = (await complete(Model(CLAUDE), prompt())).message
    cut_short = paused.model_copy(update={"text": "Half", "failed": True, "native": None})

    for after in [], [user("Stop.")], [cut_short, user("Stop.")]:
        await complete(Model(name), prompt(user(), paused, *after))

    assert "server_tool_use" not in str([request.body for request in provider.requests[2:]])


async def test_a_recorded_pause(canned):
    model = served(canned, "claude-sonnet-4-5")
    play(canned, "claude_pause_turn_1")
    first = await complete(model, prompt())
    play(canned, "claude_pause_turn_2")
    second = await complete(model, prompt(user(), first.message))

    sent = canned.requests[-1].body["messages"][-1]
    assert (first.paused, second.paused, sent["role"]) == (True, False, "assistant")
    assert kinds(sent).count("server_tool_use") == kinds(sent).count("web_search_tool_result") + 1
    assert sent["content"][-1]["input"]["query"]
    searching = Model("claude-sonnet-4-5", body={"tools": [{"type": "web_search_20250305"}]})
    assert first.usage.cost <= bound(searching, prompt()).cost


async def test_recorded_citations_are_listed_and_go_back(canned):
    play(canned, "claude_citations")
    model, shown = served(canned, CLAUDE), []

    reply = (await complete(model, prompt(), shown.append)).message
    await complete(model, prompt(user(), reply, user("More.")))

    answer, sources = reply.text.split("\n\nSources:\n")
    assert reply.text == "".join(shown)
    assert ".\n\nBased on the search results" in answer
    assert sources.count("https://www.npr.org/sections/news/\n") == 1
    sent = canned.requests[-1].body["messages"][1]
    assert len(list(values(sent, "citations"))) == 8
    assert "Sources:" not in str(list(values(sent, "text")))


async def test_recorded_tokens_that_only_the_iterations_hold(canned):
    play(canned, "claude_usage_iterations")

    usage = (await complete(served(canned, "claude-sonnet-4-6"), prompt())).usage

    assert usage.tokens == 55_549
    assert usage.cost == pytest.approx((55_416 * 3 + 133 * 15) / 1e6)


async def test_recorded_inline_reasoning(canned):
    play(canned, "inline_think")

    reply = (await complete(served(canned, "deepseek-ai/DeepSeek-R1"), prompt())).message

    assert "think>" not in reply.text
    assert "Okay, the user asked" not in reply.text
    assert reply.text.endswith("👟")


async def test_a_call_that_groq_refused_goes_on_as_a_bad_call(canned):
    play(canned, "groq_tool_use_failed")

    [call] = (await complete(served(canned, "openai/gpt-oss-120b"), prompt())).message.calls

    assert (call.name, json.loads(call.arguments)) == ("get_something_by_name", {"foo": "bar"})


async def cost(canned, body=None, **usage):
    counts = {"input_tokens": 1000, "output_tokens": 100, **usage}
    content = [{"type": "text", "text": "Hi"}]
    canned.answer({"stop_reason": "end_turn", "content": content, "usage": counts})
    return (await complete(served(canned, "claude-fable-5-2", body=body), prompt())).usage.cost


async def test_fast_mode_and_searches_are_priced(canned):
    usual, fast = await cost(canned), {"speed": "fast"}

    assert await cost(canned, fast) == await cost(canned, speed="fast") == pytest.approx(2 * usual)
    assert await cost(canned, fast, speed="standard") == usual
    searched = await cost(canned, server_tool_use={"web_search_requests": 2})
    assert searched == pytest.approx(usual + 0.02)
    reserved = [bound(Model("claude-fable-5-2", body=body), prompt()).cost for body in (None, fast)]
    assert reserved[1] == pytest.approx(2 * reserved[0], rel=0.01)


async def test_openais_searches_are_priced_and_cited(canned):
    cited = {"type": "url_citation", "url": "https://example.com/a", "title": "A"}
    text = {"type": "output_text", "text": "Hi.", "annotations": [cited]}
    output = [{"type": "web_search_call"}, {"type": "message", "content": [text]}]
    canned.answer({"status": "completed", "output": output, "usage": {"input_tokens": 0}})

    completion = await complete(served(canned, GPT), prompt())

    assert completion.message.text == "Hi.\n\nSources:\n- A: https://example.com/a"
    assert completion.usage.cost == pytest.approx(0.01)


def test_an_agent_goes_on_after_a_pause_within_its_budget():
    turns = [Say("", finish="pause"), Say("Searching.", finish="pause"), "Done."]
    with Harness(Agent("finder", CLAUDE), {"finder": turns}) as harness:
        finished = harness.run("Find it.")
        roles = [request.body["messages"][-1]["role"] for request in harness.provider.requests]
        harness.provider.script = {"finder": turns}
        stopped = harness.run("Find it.", budget=Budget(model_calls=2))

    assert (finished.output, finished.usage.model_calls) == ("Done.", 3)
    assert roles == ["user", "assistant", "assistant"]
    assert (stopped.stop_reason, stopped.usage.model_calls) == ("budget_model_calls", 2)
