"""`/a2a/<team>`, through the official client."""

import secrets
from contextlib import AsyncExitStack, aclosing

import httpx2
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError
from a2a.types import Part, Role
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict

import handloom
from handloom import Remote
from handloom.gateway.routes import interop
from handloom.projector import projecting
from handloom.teams.a2a.parts import data_part
from handloom.testing import Call, Say
from handloom_contracts.facts import RunEnded, RunRequested
from tests.gateway.hosting import READ_TOKEN, TOKEN, hosted, token_for
from tests.interop.teams import booking, cashier, echo, slow_writer
from tests.support.waiting import events_of, until

pytestmark = pytest.mark.slow

PUBLIC = ("booking", "echo", "cashier")


@pytest.fixture
async def connect(client):
    """`await connect(team)` gives a client of one of two replicas."""
    async with AsyncExitStack() as stack:
        urls = []

        async def connect(team, token=TOKEN, replica=0, binding="JSONRPC", version="1.0", **config):
            while len(urls) <= replica:
                urls.append(await stack.enter_async_context(hosted(client, public_teams=PUBLIC)))
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=30)
            await stack.enter_async_context(http)
            card = await A2ACardResolver(http, f"{urls[replica]}/a2a/{team}").get_agent_card()
            kept = [each for each in card.supported_interfaces if each.protocol_version == version]
            del card.supported_interfaces[:]
            card.supported_interfaces.extend(kept)
            config = {"streaming": False, "supported_protocol_bindings": [binding]} | config
            return ClientFactory(ClientConfig(httpx_client=http, **config)).create(card)

        yield connect


def saying(*parts, **fields):
    parts = [Part(text=part) if isinstance(part, str) else part for part in parts]
    fields = {"message_id": secrets.token_hex(4)} | fields
    return types.SendMessageRequest(
        message=types.Message(role=Role.ROLE_USER, parts=parts, **fields)
    )


async def send(agent, *parts, **fields):
    [response] = [each async for each in agent.send_message(saying(*parts, **fields))]
    return response.task


def state(task):
    return types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def texts(task):
    return [part.text for artifact in task.artifacts for part in artifact.parts]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_a_run_is_answered_and_cancelled_on_another_replica(serve, connect, binding, version):
    await serve(booking)
    one = await connect("booking", binding=binding, version=version)
    other = await connect("booking", replica=1, binding=binding, version=version)

    asking = await send(one, "Book a table.")
    assert (state(asking), asking.status.message.parts[0].text) == (
        "INPUT_REQUIRED",
        "For how many?",
    )
    done = await send(other, "Four.", task_id=asking.id)
    assert (done.id, state(done), texts(done)) == (asking.id, "COMPLETED", ["Booked: Four."])
    assert texts(await one.get_task(types.GetTaskRequest(id=done.id))) == ["Booked: Four."]

    unwanted = await send(one, "Another.", context_id=done.context_id)
    assert state(await other.cancel_task(types.CancelTaskRequest(id=unwanted.id))) == "CANCELED"


async def test_text_streams_as_pieces_of_one_artifact(serve, connect):
    writer, may_finish = slow_writer()
    await serve(writer)
    task = await send(await connect("writer", polling=True), "Sing.")
    listener, updates = await connect("writer", streaming=True), []
    async with aclosing(listener.subscribe(types.SubscribeToTaskRequest(id=task.id))) as stream:
        async for update in stream:
            updates.append(update)
            if update.artifact_update.append:
                may_finish.set()
    assert updates[0].HasField("task")
    assert state(updates[-1].status_update) == "COMPLETED"
    pieces = [each.artifact_update for each in updates if each.HasField("artifact_update")]
    stored = await listener.get_task(types.GetTaskRequest(id=task.id))
    assert ["".join(each.artifact.parts[0].text for each in pieces)] == texts(stored)
    assert [each.last_chunk for each in pieces[-2:]] == [False, True]


async def test_data_and_files_come_in_and_go_out(serve, connect):
    await serve(echo)
    agent = await connect("echo")
    picture = Part(raw=b"\x89PNG\r\n\x1a\n", media_type="image/png", filename="a.png")
    [artifact] = (await send(agent, data_part({"n": 3}), picture)).artifacts
    assert list(artifact.parts) == [data_part({"n": 3}), picture]

    notes = Part(raw=b"\xef\xbb\xbfa,b", media_type="text/csv", filename="n.csv")
    assert texts(await send(agent, "Read.", notes)) == ["Read.\n\nn.csv:\na,b"]
    with pytest.raises(errors.ContentTypeNotSupportedError):
        await send(agent, Part(raw=b"\xff\xfe\x00", media_type="application/zip"))


async def test_the_user_confirms_and_only_staff_approve(serve, connect, client, provider):
    provider.script = {
        "cashier": [
            Call("send_receipt", {"to": "al"}),
            Call("refund", {"secret_note": "vip"}),
            "Ok.",
        ]
    }
    await serve(cashier)
    agent, hasty = await connect("cashier"), await connect("cashier", polling=True)
    asking = await send(agent, "Pay.")
    assert MessageToDict(asking.status.message.metadata)["requests"][0]["tool"] == "send_receipt"
    await send(hasty, "approve", task_id=asking.id)

    [request] = (await client.result(asking.context_id)).requests
    waiting = await agent.get_task(types.GetTaskRequest(id=asking.id))
    assert (state(waiting), request.tool) == ("WORKING", "refund")
    assert not any(word in str(waiting) for word in ("refund", "vip", request.id))
    assert waiting.artifacts[0].parts[0].raw == b"to\nal\n"
    # The token is an operator's.
    for metadata in ({}, {"request": request.id}):
        with pytest.raises(errors.UnsupportedOperationError):
            await send(agent, "approve", task_id=asking.id, metadata=metadata)
    assert await client.requests(asking.context_id) == [request]


async def test_a_background_call_is_confirmed_after_its_task(serve, connect, provider):
    @handloom.tool(approver="user", background=True)
    def book() -> str:
        return "Booked."

    provider.script = {"clerk": [Say("One moment.", [Call("book")]), "It is pending.", "All set."]}
    await serve(handloom.Agent("clerk", "gpt-6-luna", tools=[book]))
    agent = await connect("clerk")
    first = await send(agent, "Book.")
    assert (state(first), texts(first)) == ("COMPLETED", ["It is pending."])
    [request] = MessageToDict(first.status.message.metadata)["requests"]
    second = await send(agent, "approve", task_id=first.id, metadata={"request": request["id"]})
    assert (second.id != first.id, texts(second)) == (True, ["All set."])


async def test_a_user_reaches_and_lists_only_their_own_tasks(serve, connect, client):
    await serve(booking, slow_writer()[0])
    alice, bob = [await connect("booking", token_for(name)) for name in ("alice", "bob")]
    hers = [await send(alice, "Book.", message_id=name, context_id=name) for name in "abc"]
    his = await send(bob, "Book.", message_id="a", context_id="a")
    await send(alice, "Two.", task_id=hers[0].id)
    assert state(await bob.get_task(types.GetTaskRequest(id=his.id))) == "INPUT_REQUIRED"
    private = await send(alice, "Book.")
    for attempt in (
        bob.get_task(types.GetTaskRequest(id=private.id)),
        bob.cancel_task(types.CancelTaskRequest(id=private.id)),
        send(bob, "Nine.", task_id=private.id),
    ):
        with pytest.raises(errors.TaskNotFoundError):
            await attempt
    with pytest.raises(A2AClientError, match="404"):
        await connect("writer", token_for("alice"))

    async with projecting(client.bus):
        first = await alice.list_tasks(types.ListTasksRequest(page_size=3))
        rest = await alice.list_tasks(types.ListTasksRequest(page_token=first.next_page_token))
        assert (first.total_size, len(rest.tasks), rest.next_page_token) == (4, 1, "")
        assert first.tasks[0].id == private.id
        assert [state(task) for task in first.tasks[:2]] == ["INPUT_REQUIRED", "COMPLETED"]
        done = await alice.list_tasks(types.ListTasksRequest(status="TASK_STATE_COMPLETED"))
        assert len(done.tasks) == done.total_size == 1
        [listed] = (await bob.list_tasks(types.ListTasksRequest(context_id="a"))).tasks
        assert listed.id == his.id
        staff = await connect("booking")
        assert (await staff.list_tasks(types.ListTasksRequest())).total_size == 5


async def test_a_resent_message_counts_once_and_an_ended_task_stays_so(serve, connect, client):
    await serve(echo)
    agent = await connect("echo")
    failed, again = [await send(agent, "fail", message_id="m") for _ in range(2)]
    assert (state(failed), again.id) == ("FAILED", failed.id)
    assert "database" not in str(failed)
    failed = await agent.get_task(types.GetTaskRequest(id=failed.id))
    await client.retry(failed.context_id)
    await client.result(failed.context_id)
    assert await agent.get_task(types.GetTaskRequest(id=failed.id)) == failed
    async with projecting(client.bus):
        [retried] = (await agent.list_tasks(types.ListTasksRequest())).tasks
    assert retried.id != failed.id
    with pytest.raises(errors.TaskNotCancelableError):
        await agent.cancel_task(types.CancelTaskRequest(id=failed.id))


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_refusals_keep_their_names(serve, connect, binding):
    await serve(echo)
    agent = await connect("echo", binding=binding)
    for task_id in ("x", "e30", "é"):
        with pytest.raises(errors.TaskNotFoundError):
            await agent.get_task(types.GetTaskRequest(id=task_id))
    with pytest.raises(errors.InvalidParamsError, match="empty"):
        await send(agent, " ")
    with pytest.raises(errors.InvalidParamsError, match="cursor"):
        await agent.list_tasks(types.ListTasksRequest(page_token="x"))
    with pytest.raises(A2AClientError, match="403"):
        await send(await connect("echo", READ_TOKEN, binding=binding), "Hello.")
    with pytest.raises(A2AClientError, match="401"):
        await connect("echo", "wrong")


@pytest.mark.parametrize("path", ["/a2a/echo", "/mcp"])
async def test_a_gateway_without_the_extra_names_it(client, monkeypatch, path):
    monkeypatch.setattr(interop, "find_spec", lambda name: None)
    async with hosted(client) as url, httpx2.AsyncClient() as http:
        response = await http.post(url + path, headers={"Authorization": f"Bearer {TOKEN}"})
    assert (response.status_code, f"handloom[{path[1:4]}]" in response.text) == (501, True)


async def test_one_handloom_calls_another_across_tenants(client, serve, tenant, monkeypatch):
    monkeypatch.setenv("PARTNER_PASS", token_for("travel-desk"))
    theirs = f"{tenant}-partner"
    await serve(booking, tenant=theirs)
    async with (
        handloom.connect(tenant=theirs) as partner,
        hosted(partner, public_teams=PUBLIC) as url,
    ):
        await serve(Remote("tables", url=f"{url}/a2a/booking", token_env="PARTNER_PASS"))
        trace = f"00-{'a' * 32}-{'b' * 16}-01"
        paused = await client.run("tables", "Book a table.", thread_id="t", traceparent=trace)
        assert paused.requests[0].question == "For how many?"
        await client.resolve("t", paused.requests[0].id, "Four.")
        assert (await client.result("t")).output == "Booked: Four."
        [request] = await events_of(client, "t", RunRequested)
        assert request.data.team.children["tables"].description == "Books a table."

        await client.run("tables", "Another.", thread_id="t")
        await client.cancel("t")
        async with projecting(partner.bus):
            [thread] = (await partner.threads()).items

        async def endings():
            ended = await events_of(partner, thread.thread_id, RunEnded)
            return len(ended) == 2 and [event.data.status for event in ended]

        assert (thread.user, await until(endings)) == ("travel-desk", ["completed", "cancelled"])
