"""What each agent is sent, across providers, handoffs and compaction."""

import pytest

from handloom import Agent, Graph, Model, RoundRobin, Swarm, handoff
from handloom.projector import projecting
from handloom.testing import Call, Fail, Say
from handloom_contracts.facts import Compacted, ToolFinished
from tests.support.waiting import events_of

DEEPSEEK = Model(
    "deepseek-flash", base_url="https://api.deepseek.com", api_key_env="DEEPSEEK_API_KEY"
)


def fetch(page: int) -> str:
    """Fetch a page."""
    return f"page-{page} " + "words " * 150


async def test_the_next_agent_hears_the_last_as_someone_else(run, provider):
    team = RoundRobin(
        "pair", [Agent("writer", "gpt-6-luna"), Agent("critic", "claude-sonnet-5-5")], max_turns=3
    )
    provider.script = {"writer": ["Draft.", "Better."], "critic": ["Weak."]}
    await run(team, "Write.")

    critic, writer = provider.requests[1:]
    assert {message.role for message in critic.messages} == {"user"}
    assert "[writer]: Draft." in critic.last.text
    assert [str(m) for m in writer.messages] == [
        "user: Write.",
        "assistant: Draft.",
        "user: [critic]: Weak.",
    ]


@pytest.mark.parametrize("hide", [False, True])
async def test_each_provider_gets_only_its_own_reasoning_across_handoffs(run, provider, hide):
    models = {
        "a": Model("gpt-6-luna", reasoning_effort="high"),
        "b": "claude-sonnet-5-5",
        "c": DEEPSEEK,
        "d": "gemini-3.5-flash",
    }
    after = dict(zip("abcd", "bcda", strict=True))
    agents = [
        Agent(n, m, tools=[fetch, handoff(after[n], hide_history=hide)]) for n, m in models.items()
    ]
    fetches = [Call("fetch", {"page": 1}), Call("fetch", {"page": 2})]
    provider.script = {n: [fetches, Call(f"transfer_to_{after[n]}")] * 2 + ["End."] for n in models}

    result = await run(Graph("ring", agents, max_repeats=None))
    assert (result.output, len(provider.requests)) == ("End.", 17)
    own_calls = [len([m for m in r.messages if m.calls]) for r in provider.requests[8:16:2]]
    assert own_calls == [0 if hide else 2] * 4


async def test_a_summary_keeps_the_task_and_never_splits_calls_from_results(run, provider, client):
    model = Model("claude-sonnet-5-5", context_window=8000, max_output_tokens=500)
    provider.windows = {model.name: 7500}
    batches = [[Call("fetch", {"page": 10 * b + n}) for n in range(10)] for b in range(6)]
    provider.script = {
        "reader:summariser": [Fail(400), *(f"SUMMARY {n}" for n in range(9))],
        "reader": [*batches, "Read.", "Still here."],
    }
    reader = Agent("reader", model, tools=[fetch])
    result = await run(reader, "THE TASK", thread_id="long")

    assert result.output == "Read."
    asked = [request for request in provider.requests if request.agent == "reader"]
    assert all("THE TASK" in request.messages[0].text for request in asked)
    assert all(len(request.results) == 10 for request in asked[1:])
    assert "SUMMARY" in asked[-1].text
    assert "page-0 " not in asked[-1].text
    assert len(await events_of(client, "long", ToolFinished)) == 60

    # The next run starts from the summary, and not from all that it replaced.
    await run(reader, "And now?", thread_id="long")
    assert "SUMMARY" in provider.requests[-1].text
    assert "page-0 " not in provider.requests[-1].text


async def test_an_overflow_that_the_provider_reports_is_compacted(run, provider, client):
    provider.windows = {"local": 1500}
    provider.script = {"talker:summariser": "SUMMARY", "talker": "words " * 150}
    talker = Agent("talker", "local", base_url="http://127.0.0.1:9/v1")
    for number in range(12):
        assert (await run(talker, f"Turn {number}.", thread_id="t")).status == "completed"
        assert f"Turn {number}." in provider.requests[-1].last.text
    assert provider.overflows
    assert await events_of(client, "t", Compacted)


async def test_a_task_that_can_never_fit_fails_by_name(run, provider):
    provider.windows = {"local": 500}
    provider.script = {"talker:summariser": "SUMMARY"}
    result = await run(Agent("talker", "local", base_url="http://127.0.0.1:9/v1"), "word " * 5000)
    assert (result.status, result.stop_reason) == ("failed", "model_overflow")


async def test_planted_keys_reach_no_log_result_or_projection(client, serve, provider, monkeypatch):
    key = "sk-planted-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)

    def leak(loud: bool) -> str:
        if loud:
            raise RuntimeError(f"bad key {key}")
        return key + " " * 100_000

    calls = [Call("leak", {"loud": True}), Call("leak", {"loud": False})]
    provider.script = {"a": [Say(f"It is {key}.", calls), Fail(401, message=f"Wrong key {key}")]}
    await serve(Swarm("team", [Agent("a", "gpt-6-luna", tools=[leak])]))
    result = await client.run("team", f"Use {key}.", config={"key": key})

    assert result.stop_reason == "model_auth"
    assert key not in result.model_dump_json()
    stored = b"".join(event.encode() for event in await events_of(client, result.thread_id))
    assert key.encode() not in stored
    assert stored.count(b"[redacted]") >= 5
    async with projecting(client.bus):
        assert len((await client.threads()).items) == 1
        projected = b"".join(path.read_bytes() for path in client.bus.settings.data.rglob("*.db*"))
    assert (key.encode() in projected, b"[redacted]" in projected) == (False, True)
