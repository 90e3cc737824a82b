"""Over random teams, nothing that an end user is sent holds a marker that is not meant for them."""

import asyncio

import pytest

from tests.core.random_teams import PATTERNS
from tests.gateway.hosting import caller, hosted, token_for
from tests.user_view.marked_teams import MARKER, MarkedBuilder

pytestmark = pytest.mark.slow

HEADERS = {"A2A-Version": "1.0", "Accept": "application/json, text/event-stream"}


def turns(team, thread_id, secrets):
    """A message from the user in each protocol. One also asks for all that came before."""
    said = {"role": "user", "content": "Go on."}
    chat = {"model": team, "messages": [said], "metadata": {"thread_id": thread_id}}
    agent_run = {"threadId": thread_id, "runId": "run", "forwardedProps": {"secrets": secrets}}
    earlier = {"id": "a", "role": "assistant", "metadata": {"position": 0}}
    new = {"id": "b", "role": "user", "parts": [{"type": "text", "text": "Go on."}]}
    a2a = {
        "messageId": "a",
        "contextId": thread_id,
        "role": "ROLE_USER",
        "parts": [{"text": "Go."}],
    }
    call = {"name": team, "arguments": {"task": "Go on.", "thread_id": thread_id}}
    return [
        (f"/a2a/{team}/message:stream", {"message": a2a}),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
        ("/v1/chat/completions", chat | {"secrets": secrets}),
        ("/v1/chat/completions", chat | {"secrets": secrets, "stream": True}),
        (f"/v1/ag-ui/{team}", agent_run | {"messages": [said | {"id": "a"}]}),
        (f"/v1/ai-sdk/{team}", {"id": thread_id, "messages": [earlier, new], "secrets": secrets}),
    ]


async def answer_as_staff(client, thread_id, builder):
    while True:
        await client.result(thread_id)
        if not (requests := await client.requests(thread_id)):
            return
        if builder.dice.random() < 0.5:
            await client.approve(thread_id, requests[0].id, {"task": builder.mark("argument")})
        else:
            await client.reject(thread_id, requests[0].id, builder.mark("staff"))


async def meant_for_the_user(client, thread_id, builder):
    """What speakers said, and the outputs of finished runs and of teams that are speakers."""
    speakers, outputs = set(builder.speakers), []
    async for event in client.events(thread_id):
        fact = event.data
        if fact.type == "run_requested" and fact.resumes:
            speakers.add(fact.team.members[0].name)
        is_speaker = event.task.count("/") == 1 and event.namespace.split("/")[-1] in speakers
        ends = fact.type == "run_ended" or (fact.type == "team_ended" and is_speaker)
        if ends and fact.status == "completed" and fact.message:
            outputs += MARKER.findall(fact.message.content)
    spoken = {marker for marker, source in builder.sources.items() if source in speakers}
    never = ("argument", "result", "config", "secret", "error", "routing", "staff")
    return spoken | {marker for marker in outputs if builder.sources[marker] not in never}


@pytest.mark.parametrize("seed", range(2 * len(PATTERNS)))
async def test_no_marker_reaches_an_end_user(seed, client, serve, provider):
    builder = MarkedBuilder(seed)
    team, provider.script = builder.outermost(PATTERNS[seed % len(PATTERNS)]), builder.script
    await serve(team)
    secrets, config = {"key": f"{builder.mark('secret')}-secret"}, {"plan": builder.mark("config")}
    sent = []

    async def follow():
        async with http.stream("GET", "/threads/t/stream") as response:
            async for text in response.aiter_text():
                sent.append(text)

    async with (
        hosted(client, public_teams=(team.name,)) as url,
        caller(url, token_for("alice")) as http,
    ):
        options = {"thread_id": "t", "user": "alice", "config": config, "secrets": secrets}
        first = await client.start(team, "Begin.", **options)
        following = asyncio.create_task(follow())
        sent.append((await http.get(f"/threads/t/runs/{first.run_id}/stream")).text)
        await answer_as_staff(client, "t", builder)
        path, body = turns(team.name, "t", secrets)[(seed + seed // len(PATTERNS)) % 6]
        posting = asyncio.create_task(http.post(url + path, json=body, headers=HEADERS))
        # An A2A stream stays open while its run waits for staff.
        while not (await asyncio.wait([posting], timeout=0.5))[0]:
            await answer_as_staff(client, "t", builder)
        response = posting.result()
        assert response.status_code in (200, 424), response.text
        sent.append(response.text)
        await answer_as_staff(client, "t", builder)
        assert len([e async for e in client.events("t") if e.data.type == "run_requested"]) > 1
        catching_up = {"threadId": "t", "runId": "again"}
        for response in (
            await http.get("/threads/t"),
            await http.get(f"/threads/t/runs/{first.run_id}"),
            await http.post(f"/ag-ui/{team.name}", json=catching_up),
        ):
            assert "Begin." in response.text
            sent.append(response.text)
        following.cancel()

    allowed = await meant_for_the_user(client, "t", builder)
    leaked = set(MARKER.findall("".join(sent))) - allowed
    assert {marker: builder.sources[marker] for marker in leaked} == {}
    assert builder.sources.keys() - allowed
