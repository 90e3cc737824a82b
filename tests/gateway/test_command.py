"""`handloom gateway` as real processes."""

import asyncio
import re
import socket

from handloom import Agent, tool
from handloom.testing import Call
from tests.gateway.hosting import (
    READ_TOKEN,
    TOKEN,
    caller,
    finish,
    listening,
    run_path,
    spawn,
    start,
)
from tests.gateway.teams import echo
from tests.support.waiting import until


async def test_sigterm_ends_streams_and_another_replica_resumes(tenant, processes, serve):
    await serve(echo)
    tokens = {"HANDLOOM_TOKEN": f"an-older-full-token, {TOKEN}", "HANDLOOM_READ_TOKEN": READ_TOKEN}
    one, two = await asyncio.gather(
        *(spawn(processes, HANDLOOM_DRAIN="600", **tokens) for _ in "12")
    )
    assert one.url.startswith("http://127.0.0.1:")
    async with caller(one.url) as first, caller(two.url) as second, caller(one.url, None) as anyone:
        assert (await anyone.get(f"/threads?token={TOKEN}")).status_code == 401
        for probe in ("healthz", "readyz"):
            assert (await anyone.get(f"{one.url}/{probe}")).text == "ok"
        result = await finish(first, "echo", f"I hold {TOKEN}", thread_id="t")
        assert result["output"] == "I hold [redacted]"

        async with listening(first, "/threads/t/stream") as frames:
            seen = [await anext(frames)]
            one.terminate()
            seen += [frame async for frame in frames]
        assert await asyncio.to_thread(one.wait) == 0
        await finish(second, "echo", thread_id="t")
        async with listening(second, "/threads/t/stream", seen[-1].id) as frames:
            while len(seen) < 8:
                seen.append(await anext(frames))

    assert [frame.id for frame in seen] == list("12345678")
    assert len(one.log.read_text().splitlines()) == 1


async def test_messages_through_two_gateways_during_a_tool_call(tenant, processes, serve, provider):
    calling, released = set(), set()

    @tool
    async def look(policy: str) -> str:
        """Takes a while."""
        calling.add(policy)
        await until(lambda: policy in released)
        return "Seen."

    def script(request):
        policy = request.last.text
        if policy in ("queue", "reject", "interrupt", "steer"):
            return Call("look", {"policy": policy})
        said = " ".join(message.text for message in request.messages if message.role == "user")
        return " ".join(re.findall("second|third", said)) or "Nothing more."

    provider.script = script
    await serve(Agent("clerk", "gpt-6-luna", tools=[look]))
    one, two = await asyncio.gather(spawn(processes), spawn(processes))

    async def send_three(policy):
        """Gives the answers to them, the results of the first and last runs, and the requests."""
        first = await start(a, "clerk", policy, thread_id=policy)
        await until(lambda: policy in calling)

        def send(http, text):
            body = {"team": "clerk", "task": text, "thread_id": policy, "request_id": text}
            return http.post("/runs", json=body | {"if_busy": policy})

        answers = [*await asyncio.gather(send(a, "second"), send(b, "second"))]
        answers.append(await send(b, "third"))
        released.add(policy)
        last = answers[-1].json() if answers[-1].is_success else first
        results = [(await b.get(run_path(run))).json() for run in (first, last)]
        events = (await a.get(f"/threads/{policy}/events")).json()
        requests = [e["data"]["message"]["text"] for e in events if "run_requested" in e["type"]]
        return [answer.status_code for answer in answers], *results, requests

    async with caller(one.url) as a, caller(two.url) as b:
        statuses, first, _, requests = await send_three("reject")
        assert (statuses, requests, first["status"]) == ([409] * 3, ["reject"], "completed")

        for policy, status, output in (
            ("queue", "completed", "Nothing more."),
            ("steer", "completed", "second third"),
            ("interrupt", "cancelled", None),
        ):
            statuses, first, last, requests = await send_three(policy)
            assert (statuses, requests) == ([202] * 3, [policy, "second", "third"])
            assert (first["status"], first["output"]) == (status, output)
            assert last["output"] == "second third"


def test_a_port_in_use_is_one_clear_line(processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = processes.run("gateway", "--port", port, HANDLOOM_TOKEN=TOKEN)
    assert ended.returncode == 2
    assert ended.stderr == (
        f"Error: Cannot listen on 127.0.0.1, port {port}: Address already in use. "
        "Choose another with --port.\n"
    )
