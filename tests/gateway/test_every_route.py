"""Walks every route that the app has, as every kind of caller. A new route is walked too."""

import asyncio
import json
import re
import secrets
from contextlib import suppress

import pytest

from handloom import Agent, File, tool
from handloom.gateway import Tokens, server
from handloom.gateway.access import OPEN_TO_USERS, Rule, routes_of
from handloom.gateway.app import create_app
from handloom.gateway.interop.tasks import TaskId
from handloom.projector import projecting
from handloom.testing import Call
from tests.gateway.hosting import READ_TOKEN, TOKEN, caller, hosted, token_for
from tests.gateway.open_routes import FOR_USERS, PUBLIC

PRIVATE, INTERNAL = "for-alice-alone", "for-staff-alone"
RECEIPT = File("receipt.txt", PRIVATE)
REFUSED = (401, 403, 404)


@tool(read_only=True)
def receipt() -> File:
    """Gives the receipt."""
    return RECEIPT


@tool(approval=True, approver="finance")
def refund(note: str) -> str:
    """Refunds an order."""
    return INTERNAL


@tool(approval=True, approver="user")
def rebook(note: str) -> str:
    """Books again."""
    return INTERNAL


shop = Agent("shop", "gpt-6-luna", instructions=INTERNAL, tools=[receipt, refund, rebook])
CALLS = [Call("receipt"), Call("refund", {"note": INTERNAL}), Call("rebook", {"note": PRIVATE})]


@pytest.fixture
def routes(client):
    return [
        (method, route.path, route.rule)
        for route in routes_of(create_app(client, Tokens([TOKEN], [])))
        for method in sorted((route.methods or {"GET", "POST", "DELETE"}) - {"HEAD"})
    ]


class Walk:
    """Sends requests about a thread of Alice's, which asks both her and finance."""

    def __init__(self, client, url, http):
        self._client, self._url, self._http, self._position = client, url, http, None

    async def begin(self):
        options = {"user": "alice", "config": {"note": INTERNAL}, "labels": {"note": INTERNAL}}
        result = await self._client.run("shop", PRIVATE, **options)
        await self._client.memory_put("alice", "note", PRIVATE)
        self._ids = {
            "thread_id": result.thread_id,
            "task_id": str(TaskId(result.thread_id, result.run_id)),
            "chat_id": result.thread_id,
            "run_id": result.run_id,
            "request_id": next(r.id for r in result.requests if r.approver == "user"),
            "file_id": RECEIPT.id,
            "user": "alice",
            "key": "note",
            "team": "shop",
            "model": "shop",
        }
        self._position = await self._now()

    async def send(self, token, method, path, body=None):
        """The status, the text, and whether Alice's thread has changed."""
        headers = {"Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        operation, body = body if isinstance(body, tuple) else ("x", body)
        ids = self._ids | {"operation": self._filled(operation)}
        url = self._url + re.sub(r"{(\w+)(:\w+)?}", lambda name: ids.get(name[1], "x"), path)
        written = self._filled(json.dumps(body))
        text = ""
        async with self._http.stream(method, url, headers=headers, json=json.loads(written)) as got:
            is_stream = "event-stream" in got.headers.get("content-type", "")
            with suppress(TimeoutError):
                async with asyncio.timeout(2 if is_stream else 30) as limit:
                    async for piece in got.aiter_text():
                        text += piece
                        if is_stream:
                            # It may have no end, so it is read until it falls quiet.
                            limit.reschedule(asyncio.get_running_loop().time() + 0.2)
        if changed := await self._now() != self._position:
            await self.begin()
        return got.status_code, text, changed

    def _filled(self, text):
        return re.sub(r"<(\w+)>", lambda name: self._ids[name[1]], text)

    async def _now(self):
        return (await self._client.engine.open(self._ids["thread_id"]).sync()).position


@pytest.fixture
async def walk(client, serve, provider):
    provider.script = lambda request: CALLS if request.last.text == PRIVATE else "Done."
    await serve(shop)
    settings = {"public_teams": ("shop",), "user_runs": 1000}
    async with projecting(client.bus), hosted(client, **settings) as url, caller(url, None) as http:
        walk = Walk(client, url, http)
        await walk.begin()
        yield walk


def bodies(method, path):
    return FOR_USERS.get(f"{method} {path}", [None])


def test_every_route_has_a_rule_and_only_the_listed_ones_are_open(routes):
    def having(*rules):
        return {f"{method} {path}" for method, path, rule in routes if rule in rules}

    assert having(None) == set()
    assert {path for _, path, rule in routes if rule == Rule.PUBLIC} == PUBLIC
    assert having(*OPEN_TO_USERS) == FOR_USERS.keys()
    assert {each for each in having(Rule.STAFF, Rule.APPROVERS) if each[:4] != "GET "} == set()


async def test_a_route_with_no_rule_is_closed(client, monkeypatch):
    def with_forgotten_routes(*arguments):
        app = create_app(*arguments)
        app.get("/v1/forgotten")(lambda: "data")
        app.mount("/v1/mounted", create_app(*arguments))
        return app

    monkeypatch.setattr(server, "create_app", with_forgotten_routes)
    async with hosted(client) as url, caller(url) as http:
        for path in ("/forgotten", "/mounted/healthz"):
            assert "no access rule" in (await http.get(path)).json()["error"]["message"]


@pytest.mark.slow
async def test_without_a_valid_token(routes, walk):
    tokens = [
        None,
        token_for("alice", "operator", exp=1_000_000_000),
        token_for("alice", "operator", aud="another"),
        token_for("alice", "operator", iss="another"),
        token_for("alice", "operator")[:-8] + "A" * 8,
    ]
    for method, path, rule in routes:
        for token in tokens:
            status, text, changed = await walk.send(token, method, path, None)
            assert status == 401 or rule == Rule.PUBLIC, (method, path)
            assert (changed, PRIVATE in text, INTERNAL in text) == (False,) * 3, (method, path)


@pytest.mark.slow
@pytest.mark.parametrize("roles", [(), ("legal", "user", "staff", "*")])
async def test_as_another_user(routes, walk, roles):
    for method, path, rule in routes:
        for body in bodies(method, path):
            # A new one each time, as an earlier request may have made them a thread of that name.
            stranger = token_for(secrets.token_hex(4), *roles)
            status, text, changed = await walk.send(stranger, method, path, body)
            assert (changed, PRIVATE in text, INTERNAL in text) == (False,) * 3, (
                method,
                path,
                body,
            )
            if "{thread_id}" in path:
                assert status == 404, (method, path)
            elif rule in (Rule.STAFF, Rule.OPERATORS, Rule.APPROVERS):
                assert status == 403, (method, path)


@pytest.mark.slow
async def test_as_the_owner(routes, walk):
    showing = set()
    for method, path, rule in routes:
        for body in bodies(method, path):
            status, text, changed = await walk.send(token_for("alice"), method, path, body)
            assert INTERNAL not in text, (method, path, body)
            showing |= {path} if PRIVATE in text else set()
            if rule in OPEN_TO_USERS:
                assert status not in (*REFUSED, 400, 500), (method, path, body, text)
                is_error = '"jsonrpc"' in text and re.search('"error":|"isError":true', text)
                assert not is_error, (method, path, body, text)
            elif rule != Rule.PUBLIC:
                assert (status, changed) == (403, False), (method, path)
    # The same requests show a stranger nothing.
    assert showing >= {"/v1/inbox", "/v1/threads/{thread_id}", "/a2a/{team}", "/mcp"}


@pytest.mark.slow
async def test_as_an_approver(routes, walk):
    """They read the thread that asks them. Here they act only on Alice's own request."""
    for method, path, rule in routes:
        for body in bodies(method, path):
            status, text, changed = await walk.send(token_for("fay", "finance"), method, path, body)
            assert not changed, (method, path, body)
            if rule in (Rule.STAFF, Rule.OPERATORS):
                assert status == 403, (method, path)
            elif rule == Rule.APPROVERS:
                assert status == 200, (method, path, text)


@pytest.mark.slow
@pytest.mark.parametrize("token", [lambda: READ_TOKEN, lambda: token_for("vic", "viewer")])
async def test_as_a_viewer(client, routes, walk, token):
    before = await client.bus.log.tail(None)
    for method, path, rule in routes:
        for body in bodies(method, path):
            status, text, _ = await walk.send(token(), method, path, body)
            if rule in (Rule.WRITERS, Rule.ANSWERERS, Rule.OPERATORS):
                assert status == 403, (method, path)
            elif method == "GET" and rule != Rule.PUBLIC:
                assert status not in (401, 403, 500), (method, path, text)
    assert await client.bus.log.tail(None) == before


@pytest.mark.slow
@pytest.mark.parametrize("token", [lambda: TOKEN, lambda: token_for("olga", "operator")])
async def test_as_an_operator(routes, walk, token):
    for method, path, _ in routes:
        for body in bodies(method, path):
            status, text, _ = await walk.send(token(), method, path, body)
            refusals = REFUSED if "{thread_id}" in path else (401, 403)
            assert status not in (*refusals, 500), (method, path, text)
