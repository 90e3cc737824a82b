"""Real agents and clients from elsewhere, each in its own process: `make test-interop`."""

import asyncio
import json
from pathlib import Path

import pytest

from handloom import Agent, Delta, Remote, Supervisor
from handloom.testing import Hold, Say
from handloom_contracts.facts import ToolStarted
from tests.gateway.hosting import TOKEN, printed, spawn
from tests.interop.teams import booking
from tests.support.ports import free_port
from tests.support.waiting import events_of, until

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
NO_TELEMETRY = {"OTEL_SDK_DISABLED": "true", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}
AGENTS = {
    "typescript": (["node", TOOLS / "a2a-js/agent.js"], "listening", "TypeScript fixed: "),
    "adk": (
        [TOOLS / "adk/bin/python", "-P", Path(__file__).with_name("adk_agent.py")],
        "Uvicorn running",
        "ADK refunded: ",
    ),
}


async def foreign(processes, name):
    program, ready, _ = AGENTS[name]
    process = processes.start(port := free_port(), program=program, **NO_TELEMETRY)
    process.url = f"http://127.0.0.1:{port}"
    await printed(process, ready)
    return process


async def first_text(client, team, task):
    """Starts a run on the thread `t`. It listens first, as streamed text is not stored."""
    deltas = await client.bus.nats.subscribe(client.bus.subjects.deltas("t"))
    await client.start(team, task, thread_id="t")
    return Delta.model_validate_json((await deltas.next_msg(30)).data).text


async def test_a_supervisor_routes_to_typescript_and_adk(processes, provider, run):
    tech, billing = await asyncio.gather(*(foreign(processes, name) for name in AGENTS))
    workers = [Remote("tech", url=tech.url), Remote("billing", url=billing.url)]
    routes = [{"next": "tech", "brief": "the router"}, {"next": "billing", "brief": "March"}]
    provider.script = {"support:chooser": [*routes, {"next": "FINISH"}]}
    result = await run(Supervisor("support", "gpt-6-luna", workers=workers, answer_from="billing"))

    assert result.status == "completed"
    replies = [m.text for m in result.messages if m.agent in ("tech", "billing")]
    assert replies == ["TypeScript fixed: the router", "ADK refunded: March"]
    assert "tech: Fixes routers, in TypeScript." in provider.requests[0].system
    assert "billing: Gives refunds, on ADK." in provider.requests[0].system


@pytest.mark.parametrize("name", AGENTS)
async def test_killing_the_calling_worker_starts_no_second_task(processes, client, name):
    agent = await foreign(processes, name)
    file = processes.write(f"from handloom import Remote\npeer = Remote('peer', url={agent.url!r})")
    worker = await processes.serve(file, HANDLOOM_LEASE="1")
    assert await first_text(client, "peer", "slowly") == AGENTS[name][2]
    worker.kill()
    await processes.serve(file, HANDLOOM_LEASE="1")

    async def calls():
        made = [event.data.tool for event in await events_of(client, "t", ToolStarted)]
        return len(made) > 2 and made

    assert await until(calls) == ["send", "follow", "follow"]
    processes.write("", "go")
    assert (await client.result("t")).output == f"{AGENTS[name][2]}slowly"
    assert agent.log.read_text().count("started ") == 1


async def test_the_typescript_agent_is_answered_and_cancelled(processes, client, run):
    agent = await foreign(processes, "typescript")
    remote = Remote("tech", url=agent.url)
    paused = await run(remote, "ask")
    await client.resolve(paused.thread_id, paused.requests[0].id, "the red one")
    assert (await client.result(paused.thread_id)).output == "TypeScript fixed: the red one"
    await client.cancel((await run(remote, "ask")).thread_id)
    await printed(agent, "cancelled")


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_the_js_client_runs_answers_and_cancels(processes, serve, binding):
    await serve(booking)
    gateways = await asyncio.gather(spawn(processes), spawn(processes))
    urls = [f"{each.url.rstrip('/')}/a2a/booking" for each in gateways]
    caller = processes.start(
        binding, *urls, program=["node", TOOLS / "a2a-js/client.js"], TOKEN=TOKEN
    )
    assert await asyncio.to_thread(caller.wait) == 0
    seen = json.loads(caller.log.read_text())

    assert seen["states"] == [
        f"TASK_STATE_{s}" for s in ("INPUT_REQUIRED", "COMPLETED", "CANCELED")
    ]
    assert (seen["question"], seen["output"]) == ("For how many?", "Booked: Four.")
    assert seen["firstStreamed"] == "task"
    assert seen["lastStreamed"] == "TASK_STATE_COMPLETED"


@pytest.mark.parametrize("example", ["with_pydantic_ai", "with_langgraph"])
async def test_a_wrapped_framework_streams_and_has_a_cost(
    processes, client, provider, serve, example
):
    hold = Hold(after=2)
    answer = "Paris is the capital of France."
    provider.script = lambda request: Say(answer, input_tokens=1000, output_tokens=200, hold=hold)
    worker = processes.start(
        "serve",
        ROOT / f"docs/examples/frameworks/{example}.py",
        program=[TOOLS / "frameworks/bin/handloom"],
        OPENAI_BASE_URL=f"{provider.url}/v1",
        OPENAI_API_KEY="scripted",
        **NO_TELEMETRY,
    )
    await printed(worker, "Serving")
    piece = await first_text(client, "geographer", "What is the capital of France?")
    assert answer.startswith(piece)
    assert piece != answer
    hold.release()
    result = await client.result("t")
    assert result.output == answer

    await serve(Agent("native", "gpt-6-luna"))
    native = (await client.run("native", "And of Italy?")).usage
    assert (result.usage.tokens, result.usage.model_calls) == (1200, 1)
    assert result.usage.cost == pytest.approx(native.cost)
    assert native.cost > 0
