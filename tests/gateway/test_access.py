import asyncio
import re

import pytest

import handloom
from handloom.errors import UsageError
from handloom.gateway import Tokens
from handloom.gateway.bodies import LARGEST_BODY
from handloom.projector import projecting
from handloom.settings import Settings
from handloom.testing import Call
from tests.gateway.hosting import READ_TOKEN, TOKEN, caller, finish, hosted, start
from tests.gateway.teams import cashier, echo


async def operations(http, gateway, **ids):
    """Every method and path of the API, so that a new route is tested too."""
    paths = (await http.get(f"{gateway}/openapi.json")).json()["paths"]
    assert {path for path in paths if not path.startswith("/v1/")} == {"/healthz", "/readyz"}
    return [
        (method.upper(), re.sub(r"{(\w+)}", lambda name: ids.get(name[1], "x"), path[3:]))
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/v1/")
    ]


async def test_no_data_route_answers_without_a_token(http, gateway):
    routes = await operations(http, gateway)
    assert len(routes) > 20
    async with caller(gateway, None) as anyone:
        for given in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é".encode()):
            for method, path in routes:
                response = await anyone.request(method, path, headers={"Authorization": given})
                assert response.status_code == 401, (given, method, path)


async def test_a_read_only_token_reads_everything_and_changes_nothing(
    http, gateway, client, serve, provider
):
    provider.script = {"cashier": [Call("refund", {"amount": 5})]}
    await serve(cashier(paid := []))
    result = await finish(http, "cashier", thread_id="t")
    ids = {"thread_id": "t", "run_id": result["run_id"], "request_id": result["requests"][0]["id"]}
    before = await client.bus.log.tail(None)

    async with projecting(client.bus), caller(gateway, READ_TOKEN) as reader:
        for method, path in await operations(http, gateway, model="cashier", **ids):
            async with reader.stream(method, path) as response:
                # A path with an `x` names a file, a key or a chat that does not exist.
                read = (200, 204, 404) if "/x" in path else (200,)
                assert response.status_code in (read if method == "GET" else (403,)), path
        assert (await reader.get("/about")).json()["access"] == "read"
    assert (await client.bus.log.tail(None), paid) == (before, [])


async def test_a_body_over_the_limit_is_refused_before_it_is_sent(gateway):
    reader, writer = await asyncio.open_connection(*gateway.removeprefix("http://").split(":"))
    writer.write(
        f"POST /v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Length: {LARGEST_BODY + 1}\r\n\r\n".encode()
    )
    assert b" 413 " in await reader.readline()
    assert b"16 MiB" in await reader.readuntil(b"}}")
    writer.close()


async def test_a_body_of_unstated_length_has_the_same_limit(http):
    async def body():
        for _ in range(17):
            yield b" " * (1 << 20)

    assert (await http.post("/runs", content=body())).status_code == 413


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({}, "needs a token"),
        ({"token": " , "}, "needs a token"),
        ({"read_token": "short"}, "HANDLOOM_READ_TOKEN must have at least 12"),
        ({"token": TOKEN, "read_token": TOKEN}, "in both"),
    ],
)
def test_refuses_to_start_without_sound_tokens(given, remedy):
    with pytest.raises(UsageError, match=remedy):
        Tokens.of(Settings.read(**given))


async def test_one_thread_id_in_two_tenants_shares_nothing(http, client, serve, tenant):
    await serve(echo)
    async with (
        handloom.connect(tenant=f"{tenant}b") as other,
        hosted(other) as url,
        caller(url) as theirs,
        projecting(client.bus),
        projecting(other.bus),
    ):
        await finish(http, "echo", "ours " * 10_000, thread_id="same", request_id="r")
        assert (await theirs.get("/threads/same")).status_code == 404
        assert (await theirs.get("/threads")).json()["items"] == []
        assert (await theirs.get("/models")).json()["data"] == []

        await serve(echo, tenant=f"{tenant}b")
        result = await finish(theirs, "echo", "theirs", thread_id="same", request_id="r")
        assert result["output"] == "theirs"
        for path in ("/threads", "/threads/same", "/threads/same/events"):
            assert "ours" not in (await theirs.get(path)).text
            assert "theirs" not in (await http.get(path)).text

        await theirs.delete("/threads/same")
        await start(http, "echo", thread_id="same")
        assert (await http.get("/threads/same/runs/r")).json()["output"] == "ours " * 10_000
