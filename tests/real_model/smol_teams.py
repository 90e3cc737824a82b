"""Teams on a real model, behind a server that shares no code with Handloom's scripted provider.

The model is far too small to route well, which makes it a good source of bad answers. The file's
name keeps it out of `make test`: run `make test-real-model`.
"""

import asyncio
import urllib.request
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from handloom import Agent, Delta, Model, RoundRobin, Supervisor, Swarm
from handloom_contracts.facts import ModelStarted, Replied
from tests.support.ports import free_port
from tests.support.processes import Processes
from tests.support.waiting import events_of, until

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRANSFORMERS = Path(__file__).parents[2] / ".tools/real-model/bin/transformers"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    port = free_port()
    with Processes(tmp_path_factory.mktemp("model")) as processes:
        server = processes.start(
            *(NAME, "--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"),
            program=[TRANSFORMERS, "serve"],
            OMP_NUM_THREADS="1",
            HF_HUB_DISABLE_TELEMETRY="1",
        )

        def is_up():
            assert server.poll() is None, server.log.read_text()
            try:
                return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).read()
            except OSError:
                return False

        asyncio.run(until(is_up, 600))
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def smol(base_url):
    def model(tokens=40, **options):
        greedy = {"temperature": 0}
        return Model(NAME, base_url=base_url, max_output_tokens=tokens, body=greedy, **options)

    return model


async def test_two_agents_take_turns_and_what_is_streamed_is_stored(serve, client, smol):
    brief = "Answer in one short sentence."
    first = Agent("first", smol(80), instructions=brief)
    second = Agent("second", smol(80, stream=False), instructions=brief)
    team = RoundRobin("quiz", [first, second], max_turns=2)
    await serve(team)

    shown, pieces = defaultdict(str), Counter()
    await client.start(team, "What is the capital of France?", thread_id="t")
    async for news in client.stream("t"):
        if isinstance(news, Delta):
            pieces[news.agent] += 1
            shown[news.agent] = shown[news.agent][: news.offset] + news.text
    result = await client.result("t")

    assert (result.status, result.stop_reason) == ("completed", "max_turns"), result.detail
    assert "Paris" in result.outputs["first"][0]
    assert shown["first"] == result.outputs["first"][0]
    assert pieces["first"] > 1
    for reply in await events_of(client, "t", Replied):
        assert reply.data.usage.input_tokens > 0 < reply.data.usage.output_tokens
    assert result.usage.model_calls == result.usage.unpriced_calls == 2


async def test_a_reply_that_is_cut_short_is_no_answer(run, smol):
    result = await run(Agent("poet", smol(4)), "Write a long story about a loom.")
    assert (result.status, result.stop_reason) == ("failed", "model_truncated")


async def test_bad_routing_ends_with_a_named_reason(run, client, smol):
    workers = [Agent(name, smol(), description=f"Knows {name}.") for name in ("maths", "places")]
    triage = Agent("triage", smol(80), instructions="Be brief.", route_only=True)
    for team in (Supervisor("boss", smol(80), workers), Swarm("desk", [triage, *workers])):
        result = await run(team, "What is the capital of France?")
        print(team.name, result.stop_reason, result.detail)
        assert result.status == "failed"
        assert result.stop_reason in ("invalid_answer", "model_truncated")
        assert result.detail
        assert 1 <= len(await events_of(client, result.thread_id, ModelStarted)) <= 3
