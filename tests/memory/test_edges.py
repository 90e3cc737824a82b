"""Memory and secrets through HTTP, the CLI, MCP, retention, replay and a managed account."""

import asyncio
import json
import threading
from http.server import ThreadingHTTPServer

import pytest

import handloom
from handloom import Agent, Context, MCPTools, OutcomeUnknownError, node, tool
from handloom.testing import Call, replay_async
from handloom.worker.retention import Retention
from tests.bus.test_managed import account
from tests.gateway.hosting import READ_TOKEN, caller, hosted, start, token_for
from tests.history.common import MODEL
from tests.memory.test_memory import keeper
from tests.memory.test_secrets import TOKEN, caller_of_api, none_held
from tests.support.servers import own_server
from tests.support.waiting import events_of, until
from tests.tools.test_mcp_replies import OBJECT, Handler, said


@node
async def greeter(ctx):
    known = await ctx.memory.get("language", "nothing")
    await ctx.memory.put("language", ctx.task)
    return f"Knew {known}, with {ctx.secrets.get('oauth')}."


async def test_retention_leaves_memory_and_erasing_afterwards_does_not(run, client):
    await run(keeper, ["put", "language", "French"], user="ann", thread_id="old")
    await Retention(client.engine, "keeper", 1e-11).sweep()

    async def expired():
        return (await client.bus.log.extent()).messages == 1

    await until(expired)
    assert await client.memory_get("ann", "language") == "French"
    await client.erase("old")
    assert await client.memory_get("ann", "language") is None


async def test_a_replay_writes_nothing(run, client, tmp_path):
    await run(greeter, "French", user="ann")
    result = await run(greeter, "German", user="ann", secrets={"oauth": TOKEN})
    assert result.output == "Knew French, with [redacted]."
    await client.export(result.thread_id, tmp_path / "export")
    await client.memory_put("ann", "language", "Welsh")
    assert (await replay_async(tmp_path / "export", greeter)).events
    assert await client.memory_get("ann", "language") == "Welsh"


async def test_a_call_that_is_tried_again_counts_once(run, client, provider):
    tries = []

    @tool(idempotent=True, retries=1)
    async def visit(ctx: Context) -> int:
        tries.append(await ctx.memory.update("visits", lambda n: n + 1, 0))
        if len(tries) == 1:
            raise OutcomeUnknownError
        return tries[-1]

    provider.script = {"agent": [Call("visit", {}), "Done."]}
    await run(Agent("agent", MODEL, tools=[visit]), user="ann")
    assert tries == [1, 1]


async def test_memory_over_http_is_for_staff(client, serve):
    await serve(keeper)
    path = "/users/a%2Fb/memory"
    async with (
        hosted(client) as url,
        caller(url) as operator,
        caller(url, READ_TOKEN) as viewer,
        caller(url, token_for("a/b")) as user,
    ):
        assert (await operator.put(f"{path}/x%2Fy", json={"value": [1]})).status_code == 204
        assert await client.memory_get("a/b", "x/y") == [1]
        assert (await viewer.get(f"{path}/x%2Fy")).json() == {"value": [1]}
        assert [each["key"] for each in (await viewer.get(path)).json()] == ["x/y"]
        assert (await viewer.delete(f"{path}/x%2Fy")).status_code == 403
        assert (await user.get(path)).status_code == 403
        assert (await operator.delete(f"{path}/x%2Fy")).status_code == 204
        assert (await operator.get(f"{path}/x%2Fy")).status_code == 404


async def test_only_the_owner_renews_over_http(client, serve, provider):
    agent, seen = caller_of_api(provider, approver="finance")
    await serve(agent)
    async with hosted(client, public_teams=("agent",)) as url:
        async with caller(url, token_for("ann")) as ann:
            thread = (await start(ann, "agent", secrets={"oauth": TOKEN}))["thread_id"]
        [request] = (await client.result(thread)).requests
        for person, status in [(["ann"], 204), (["bob"], 404), (["fay", "finance"], 403)]:
            async with caller(url, token_for(*person)) as http:
                body = {"secrets": {"oauth": f"token of {person[0]}"}}
                response = await http.put(f"/threads/{thread}/secrets", json=body)
                assert response.status_code == status
    await client.approve(thread, request.id, role="finance")
    await client.result(thread, wait=True)
    assert seen == ["token of ann"]


@pytest.mark.slow
async def test_the_commands(client, serve, provider, processes, monkeypatch):
    async def command(*arguments, status=0):
        done = await asyncio.to_thread(processes.run, *arguments)
        assert done.returncode == status, done.stderr
        return done.stdout

    agent, seen = caller_of_api(provider, approval=True)
    await serve(agent)
    await command("memory", "put", "ann", "pets", '["猫"]', "--data")
    assert json.loads(await command("memory", "get", "ann", "pets")) == ["猫"]
    assert "from staff" in await command("memory", "search", "ann", "猫")
    await command("memory", "delete", "ann", "pets")
    assert await client.memory_search("ann") == []

    monkeypatch.setenv("FIRST", TOKEN)
    monkeypatch.setenv("SECOND", "a fresh token")
    await command("submit", "agent", "Go.", "--thread=t", "--secret", "oauth=FIRST", status=3)
    [request] = (await client.result("t")).requests
    await command("secrets", "renew", "t", "oauth=SECOND")
    await client.approve("t", request.id)
    await client.result("t", wait=True)
    assert seen == ["a fresh token"]


async def test_each_run_calls_an_mcp_server_with_its_own_token(run, provider):
    class Echo(Handler):
        def do_POST(self):
            self.server.answer = said(f"You are {self.headers['Authorization']}.")
            tokens.append(self.headers["Authorization"])
            super().do_POST()

    tokens = []
    provider.script = lambda request: (
        request.last.text if request.last.role == "tool" else Call("whoami", {})
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.tools, server.calls = [{"name": "whoami", "inputSchema": OBJECT}], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        agent = Agent("agent", MODEL, tools=[MCPTools("shop", url=url, token_secret="oauth")])
        try:
            for token in (f"{TOKEN}-ann", f"{TOKEN}-bob"):
                tokens.clear()
                result = await run(agent, secrets={"oauth": token})
                assert result.output == "You are Bearer [redacted]."
                assert set(tokens) == {f"Bearer {token}"}
            assert "no secret 'oauth'" in (await run(agent)).detail
        finally:
            server.shutdown()


@pytest.mark.slow
async def test_an_account_with_room_for_five_streams(processes, monkeypatch):
    limits = "max_file: 200MB, max_bytes_required: true, max_streams: 5"
    await own_server(processes, monkeypatch, account(limits, server="max_payload: 256KB"))
    async with handloom.serve(greeter), handloom.connect() as client:
        await client.run(greeter, "French", user="ann")
        result = await client.run(greeter, "German", user="ann", secrets={"oauth": TOKEN})
        assert result.output == "Knew French, with [redacted]."
        assert (await events_of(client, result.thread_id))[0].data.secrets
        await until(lambda: none_held(client))
