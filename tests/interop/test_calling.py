"""`Remote(url=...)`, against the official SDK's server."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from a2a.types import StreamResponse
from google.protobuf.json_format import ParseDict
from starlette.responses import JSONResponse, Response, StreamingResponse

import handloom
from handloom import Agent, Media, Remote, RoundRobin, UsageError, node
from handloom.teams.a2a import connection, peer
from handloom.teams.a2a.live_text import LiveText
from handloom.testing import Call, replay
from handloom_contracts.deltas import Delta
from handloom_contracts.facts import RunRequested, ToolStarted
from tests.interop.peers import scripted, technician
from tests.support.ports import free_port
from tests.support.waiting import events_of, until

TOKEN = "sesame-0123456789"


@pytest.fixture
async def tech():
    async with technician() as agent:
        yield agent


async def following(client, thread_id):
    async def has_begun():
        return any(e.data.tool == "follow" for e in await events_of(client, thread_id, ToolStarted))

    await until(has_begun)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"binding": "HTTP+JSON"},
        {"version": "0.3"},
        {"version": "0.3", "binding": "HTTP+JSON"},
        {"streaming": False},
    ],
    ids=str,
)
async def test_a_question_is_relayed_and_its_answer_reaches_the_same_task(run, client, options):
    async with technician(**options) as tech:
        paused = await run(Remote("tech", url=tech.url), "ask")
        [request] = paused.requests
        assert (request.question, request.approver) == ("Which router?", "user")
        await client.resolve(paused.thread_id, request.id, "The red one.", role="user")
        assert (await client.result(paused.thread_id)).output == "The red one."
    assert len({message.task_id for message in tech.messages}) == 1


async def test_it_is_sent_its_brief_its_token_and_the_trace_and_no_more(client, run, monkeypatch):
    monkeypatch.setenv("TECH_PASS", TOKEN)

    @node
    def clerk(ctx):
        return "A private remark."

    # Nothing listens where the card points.
    async with technician(named=f"http://127.0.0.1:{free_port()}") as tech:
        remote = Remote("tech", url=tech.url, token_env="TECH_PASS")
        team = RoundRobin("desk", [clerk, remote], max_turns=2)
        result = await run(team, "Fix it.", traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
    [message], [headers] = tech.messages, tech.headers
    assert [part.text for part in message.parts] == ["Fix it."]
    assert headers["authorization"] == f"Bearer {TOKEN}"
    sending = (await events_of(client, result.thread_id, ToolStarted))[0]
    assert headers["traceparent"] == f"00-{'a' * 32}-{sending.data.call[:16]}-01"
    assert all(TOKEN.encode() not in e.encode() for e in await events_of(client, result.thread_id))


async def test_data_and_files_cross_unchanged(run, tech):
    remote, picture = Remote("tech", url=tech.url), Media(media_type="image/png", base64="iVBORw==")
    data = {"port": 80, "load": 0.5, "tags": ["a", None]}
    result = await run(remote, data, media=[picture])
    assert repr(sorted(result.output.items())) == repr(sorted(data.items()))
    assert result.messages[-1].media == (picture,)
    assert (await run(remote, {"id": 2**60 + 1})).output == f'{{"id":{2**60 + 1}}}'


@pytest.mark.parametrize("task", ["Hello.", "quick"])
async def test_a_thread_keeps_one_context_and_a_fork_gets_its_own(run, client, tech, task):
    remote = Remote("tech", url=tech.url)
    first = await run(remote, task)
    await run(remote, task, thread_id=first.thread_id)
    await run(remote, task)
    fork = await client.fork(first.thread_id, effects=True)
    await run(remote, task, thread_id=fork.thread_id)
    one, again, other, forked = (message.context_id for message in tech.messages)
    assert one == again
    assert len({one, other, forked}) == 3


async def test_its_text_streams(client, serve, tech):
    await serve(Remote("tech", url=tech.url))
    started, pieces = await client.start("tech", "slow"), []
    async with aclosing(client.stream(started.thread_id)) as stream:
        async for news in stream:
            if isinstance(news, Delta):
                pieces.append(news.text)
                tech.may_finish.set()
    assert pieces == ["Turn it off", " and on."]


def test_pieces_that_come_as_status_messages_are_shown_once_and_reasoning_never():
    pieces, notes = [], []
    live = LiveText(SimpleNamespace(stream=pieces.append, progress=notes.append))
    thought = {"text": "Hm.", "metadata": {"adk_thought": True}}
    messages = [
        {"parts": [part]} for part in (thought, {"text": "Of"}, {"text": "f."}, {"text": "Off."})
    ]
    for number, message in enumerate(
        [*messages, {"parts": [{"text": "1/2"}], "metadata": {"progress": True}}]
    ):
        status = {"state": "TASK_STATE_WORKING", "message": {"messageId": str(number), **message}}
        live.add(ParseDict({"statusUpdate": {"status": status}}, StreamResponse()))
    artifact = {"artifactId": "a", "parts": [thought, {"text": "Off. On."}]}
    live.add(ParseDict({"artifactUpdate": {"artifact": artifact}}, StreamResponse()))
    assert (pieces, notes) == (["Of", "f.", " On."], ["1/2"])


async def test_cancel_reaches_a_task_that_works_or_asks(client, serve, tech):
    await serve(Remote("tech", url=tech.url))
    working = await client.start("tech", "slow")
    await until(lambda: tech.messages)
    await client.cancel(working.thread_id)
    asking = await client.run("tech", "ask")
    await client.cancel(asking.thread_id)
    await until(lambda: set(tech.cancelled) == {message.task_id for message in tech.messages})


async def test_a_drain_passes_the_task_on_and_a_later_worker_cancels(client, tech, monkeypatch):
    monkeypatch.setenv("HANDLOOM_DRAIN", "0")
    remote = Remote("tech", url=tech.url)
    async with handloom.serve(remote):
        kept, dropped = [await client.start("tech", "slow") for _ in range(2)]
        await following(client, kept.thread_id)
        await following(client, dropped.thread_id)
    assert not tech.cancelled
    await client.cancel(dropped.thread_id)
    async with handloom.serve(remote):
        await until(lambda: tech.cancelled)
        tech.may_finish.set()
        assert (await client.result(kept.thread_id)).output == "Turn it off and on."
    assert (len(tech.messages), len(tech.cancelled)) == (2, 1)


async def test_cancelling_a_fork_leaves_the_task_of_its_source(client, run, tech):
    remote = Remote("tech", url=tech.url)
    paused = await run(remote, "ask")
    fork = await client.fork(paused.thread_id)
    await client.cancel(fork.thread_id)
    await client.cancel((await run(remote, "ask")).thread_id)
    await until(lambda: tech.cancelled)
    assert tech.cancelled == [tech.messages[1].task_id]


async def test_a_retry_starts_one_new_task_for_one_that_failed(run, client, tech):
    result = await run(Remote("tech", url=tech.url), "fail")
    assert (result.stop_reason, "No spare parts." in result.detail) == ("remote_failed", True)
    await client.retry(result.thread_id)
    assert (await client.result(result.thread_id)).stop_reason == "remote_failed"
    assert len({message.task_id for message in tech.messages}) == 2


async def test_a_task_that_takes_too_long_is_cancelled(run, tech):
    assert (
        await run(Remote("tech", url=tech.url, timeout=0.5), "slow")
    ).stop_reason == "remote_timeout"
    await until(lambda: tech.cancelled)


async def test_an_agent_that_is_down_at_first_is_described_later(client, serve, monkeypatch):
    monkeypatch.setattr(peer, "PATIENCE_BEFORE", 0)
    port = free_port()
    await serve(Remote("tech", url=f"http://127.0.0.1:{port}"))
    failed = await client.run("tech", "Hello.")
    assert failed.stop_reason == "remote_unavailable"

    async def is_described():
        [request] = await events_of(client, (await client.run("tech", "x")).thread_id, RunRequested)
        return request.data.team.children["tech"].description == "Fixes routers."

    async with technician(port):
        await until(is_described)
        await client.retry(failed.thread_id)
        assert (await client.result(failed.thread_id)).output == "Hello."


async def test_a_send_that_may_have_arrived_waits_for_a_person(run, client):
    requests = []

    async def answer(request):
        requests.append(request)
        return Response(status_code=504)

    async with scripted(answer) as url:
        paused = await run(Remote("tech", url=url))
        [request] = paused.requests
        assert (request.kind, request.approver) == ("outcome_unknown", "staff")
        await client.resolve(paused.thread_id, request.id, "It was fixed.")
        assert (await client.result(paused.thread_id)).output == "It was fixed."
    assert len(requests) == 1


def endless(chunk, pause, **options):
    async def body():
        while True:
            yield chunk
            await asyncio.sleep(pause)

    return StreamingResponse(body(), **options)


def rpc(**fields):
    return JSONResponse({"jsonrpc": "2.0", "id": "1", **fields})


BAD_ANSWERS = {
    "a page": (lambda: Response("<html>"), "remote_malformed"),
    "a list": (lambda: JSONResponse([]), "remote_malformed"),
    "nothing": (lambda: rpc(result={}), "remote_malformed"),
    "wrong types": (lambda: rpc(result={"task": {"id": []}}), "remote_malformed"),
    "no state": (lambda: rpc(result={"task": {"id": "t"}}), "remote_malformed"),
    "nested": (lambda: Response("[" * 50_000), "remote_malformed"),
    "gzip": (lambda: Response("x", headers={"content-encoding": "gzip"}), "remote_malformed"),
    "huge": (lambda: endless(b" " * 2**16, 0), "remote_too_large"),
    "dribbled": (lambda: endless(b" ", 0.05, media_type="text/event-stream"), "remote_timeout"),
    "an error": (lambda: rpc(error={"code": -32602, "message": "No."}), "remote_refused"),
    "no entry": (lambda: Response(status_code=401), "remote_refused"),
    "redirected": (lambda: Response(status_code=307, headers={"location": "/"}), "remote_refused"),
}


@pytest.mark.parametrize("case", BAD_ANSWERS)
async def test_a_bad_answer_ends_the_step_with_a_named_reason(run, monkeypatch, case):
    monkeypatch.setattr(connection, "LARGEST_RESPONSE", 2**20)
    response, reason = BAD_ANSWERS[case]

    async def answer(request):
        return response()

    async with scripted(answer) as url:
        result = await run(Remote("tech", url=url, timeout=0.3 if case == "dribbled" else 60))
    assert (result.status, result.stop_reason) == ("failed", reason)


async def test_a_broken_stream_is_only_a_hint_and_a_file_is_never_fetched(run):
    states = iter(["SUBMITTED", "WORKING", "WORKING", "COMPLETED"])
    link = {"url": "http://127.0.0.1/manual.pdf", "filename": "manual"}

    async def answer(request):
        method = (await request.json())["method"]
        if method == "SubscribeToTask":
            return Response("data: nonsense\n\n", media_type="text/event-stream")
        task = {"id": "t", "status": {"state": f"TASK_STATE_{next(states)}"}}
        task["artifacts"] = [{"artifactId": "a", "parts": [link]}]
        return rpc(result={"task": task} if method == "SendMessage" else task)

    async with scripted(answer) as url:
        result = await run(Remote("tech", url=url))
    assert result.output == "[manual](http://127.0.0.1/manual.pdf)"


async def test_only_the_service_that_calls_it_needs_the_token(serve):
    @node
    def clerk(ctx): ...

    remote = Remote("tech", url=f"http://127.0.0.1:{free_port()}", token_env="TECH_PASS")
    team = RoundRobin("desk", [clerk, remote])
    await serve(team, only=["clerk"])
    with pytest.raises(UsageError, match="has no token"):
        await serve(team, only=["tech"])


async def test_an_agent_calls_it_as_a_tool_that_its_card_describes(run, tech, provider):
    provider.script = {"boss": [Call("tech", {"task": "Fix it."}), lambda asked: asked.results[0]]}
    boss = Agent("boss", "gpt-6-luna", tools=[Remote("tech", url=tech.url).as_tool()])
    assert (await run(boss)).output == "Fix it."
    assert "Fixes routers." in str(provider.requests[0].body)


async def test_a_replay_sends_it_nothing(run, client, tech, tmp_path):
    remote = Remote("tech", url=tech.url)
    await client.export((await run(remote, "Hello.")).thread_id, tmp_path / "thread.jsonl")
    await asyncio.to_thread(replay, tmp_path / "thread.jsonl", remote)
    assert len(tech.messages) == 1
