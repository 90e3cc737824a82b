import asyncio
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import handloom
from handloom import Agent, MCPTools, UsageError
from handloom.testing import Call
from tests.support.ports import free_port
from tests.support.waiting import until

SHOP = [sys.executable, Path(__file__).with_name("mcp_shop.py")]


@pytest.fixture
def stdio(tmp_path):
    return {"command": SHOP, "cwd": tmp_path}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def http(port, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "open-sesame-123")
    return {"url": f"http://127.0.0.1:{port}/mcp", "token_env": "SHOP_KEY"}


@pytest.fixture
def start(processes, port):
    return lambda *mode: processes.start(port, *mode, program=SHOP)


@pytest.fixture
def calls(tmp_path):
    return lambda: (tmp_path / "calls").read_text().splitlines()


def clerk(provider, **options):
    """Its task is `tool` or `tool amount`, and its answer is the tool's result."""

    def answer(request):
        if request.results:
            return request.results[0]
        name, *amount = request.last.text.split()
        return Call(name, {"amount": int(amount[0])} if amount else {})

    provider.script = answer
    return Agent("clerk", "claude-sonnet-5-5", tools=[MCPTools("shop", **options)])


async def test_one_child_serves_all_steps_restarts_and_ends(client, provider, stdio):
    agent = clerk(provider, **stdio, env={"REGION": "eu"})
    async with handloom.serve(agent):
        results = await asyncio.gather(*(client.run(agent, "whoami") for _ in range(5)))
        [first] = {int(result.output) for result in results}
        names = (await client.run(agent, "environment")).output.split()
        assert "REGION" in names
        assert not {*provider.env, "NATS_URL"} & {*names}

        psutil.Process(first).kill()
        await until(lambda: not psutil.pid_exists(first))
        second = int((await client.run(agent, "whoami")).output)
    assert first != second
    assert not psutil.pid_exists(second)


@pytest.mark.parametrize("mode", ["stateless", "sessions"])
async def test_goes_on_after_a_restart_in_mid_turn(run, provider, http, start, calls, mode):
    server, agent = start(mode), clerk(provider, **http)

    def restart(request):
        server.kill()
        server.wait()
        start(mode)
        return Call("refund", {"amount": 2})

    provider.script = {"clerk": [Call("refund", {"amount": 1}), restart, "Done."]}
    assert (await run(agent)).status == "completed"
    assert provider.requests[-1].results == ["Refunded 2."]
    assert calls() == ["refund 1", "refund 2"]


async def test_a_call_that_loses_contact_waits_for_a_person(run, provider, http, start, calls):
    server, agent = start(), clerk(provider, **http)
    assert (await run(agent, "refund 1")).output == "Refunded 1."
    overloaded = server.log.with_name("overloaded")
    overloaded.touch()
    timed_out = await run(agent, "refund 2")
    overloaded.unlink()
    crashed = await run(agent, "crash")
    for result in (timed_out, crashed):
        assert (result.status, result.requests[0].kind) == ("waiting", "outcome_unknown")
    assert calls() == ["refund 1", "crash"]


async def test_only_an_idempotent_tool_is_called_again(run, provider, stdio, calls):
    options = {"crash": {"idempotent": True, "retries": 1}}
    result = await run(clerk(provider, **stdio, options=options), "crash")
    assert (result.output, calls()) == ("Survived.", ["crash", "crash"])


async def test_filters_approval_errors_and_images(run, client, provider, stdio, calls):
    options = {"refund": {"approval": lambda arguments: arguments["amount"] > 100}}
    only = ["refund", "shelf.photo"]
    agent = clerk(provider, **stdio, only=only, prefix="shop_", options=options)

    waiting = await run(agent, "shop_refund 5000")
    assert provider.requests[0].tools == ["shop_refund", "shop_shelf_photo"]
    assert (waiting.requests[0].kind, waiting.requests[0].tool) == ("approval", "shop_refund")
    await client.approve(waiting.thread_id, waiting.requests[0].id)
    assert "too much" in (await client.result(waiting.thread_id)).output
    assert provider.requests[-1].last.is_error

    assert (await run(agent, "shop_shelf_photo")).output == "The shelf."
    assert provider.requests[-1].last.media == ["image/png"]

    # The server would convert this to a number, past the rule for approval.
    provider.script = {"clerk": [Call("shop_refund", {"amount": "500"}), "Sorry."]}
    await run(agent)
    assert "$.amount: '500' is not of type 'integer'" in provider.requests[-1].last.text
    assert calls() == ["refund 5000"]


async def test_a_misspelt_tool_or_a_wrong_token_is_named(run, provider, http, start, monkeypatch):
    start()
    agent = clerk(provider, **http, options={"refnud": {"approval": True}})
    assert "no tool 'refnud'. It has: whoami, refund" in (await run(agent)).detail

    await agent.close()
    monkeypatch.setenv("SHOP_KEY", "a-token-that-is-wrong")
    result = await run(agent)
    assert (result.stop_reason, "HTTP 401" in result.detail) == ("mcp_unavailable", True)
    assert not provider.requests


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"command": ["no-such-program"]}, "No such file"),
        ({"command": [sys.executable, "-c", "pass"]}, "Connection closed"),
        (
            {"command": ["sh", "-c", "read first; read second"], "connect_timeout": 0.2},
            "no answer in 0.2 s",
        ),
        (None, "ConnectError"),
    ],
)
async def test_an_unreachable_server_fails_the_run_by_name(run, provider, http, where, cause):
    result = await run(clerk(provider, **where or http | {"connect_timeout": 1}))
    assert (result.status, result.stop_reason) == ("failed", "mcp_unavailable")
    assert "MCP server 'shop'" in result.detail
    assert cause in result.detail


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "a url or a command"),
        ({"command": "npx server"}, "must be lists"),
        ({"url": "127.0.0.1/mcp"}, "must start with http"),
        ({"command": ["server"], "token_env": "KEY"}, "go with a url"),
        ({"command": ["server"], "options": {"refund": {"aproval": True}}}, "no option 'aproval'"),
        ({"command": ["server"], "retries": 2}, "declared idempotent"),
    ],
)
def test_a_mistake_shows_at_once(options, complaint):
    with pytest.raises(UsageError, match=complaint):
        MCPTools("shop", **options)


def test_declaring_a_server_does_not_import_the_sdk():
    script = "import sys, handloom; handloom.MCPTools('a', command=['b']); print(*sys.modules)"
    assert "mcp" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


async def test_two_servers_that_share_a_name_fail_the_step(run, provider, stdio):
    shops = [MCPTools(name, **stdio, only=["refund"]) for name in ("north", "south")]
    result = await run(Agent("clerk", "claude-sonnet-5-5", tools=shops))
    assert result.status == "failed"
    assert "Two tools are named 'refund'" in result.detail
    assert not provider.requests
