"""The gateway takes tokens from a real OpenID provider, across a rotation of its keys."""

import jwt
import pytest

from handloom.gateway.identity import jwts
from tests.gateway.hosting import TOKEN, caller, hosted, spawn, start
from tests.gateway.teams import echo
from tests.oidc.launcher import start_provider
from tests.support.waiting import until


@pytest.fixture
async def issuer(processes):
    return await start_provider(processes, roles={"olga": ["operator"]})


async def status(url, token, path="/about"):
    async with caller(url, token) as http:
        return (await http.get(path)).status_code


async def test_people_sign_in_across_a_key_rotation(client, serve, processes, issuer):
    await serve(echo)
    settings = {"HANDLOOM_TOKEN": "", "HANDLOOM_PUBLIC_TEAMS": "echo", **issuer.environment}
    url = (await spawn(processes, **settings)).url
    old = await issuer.token_for("alice")
    async with caller(url, old) as alice:
        thread = (await start(alice, "echo"))["thread_id"]
    assert (await anext(client.events(thread))).user == "alice"

    for type in ("rsa", "ec"):
        await issuer.rotate(keep_old=True, type=type)
        new, bob, olga = [await issuer.token_for(name) for name in ("alice", "bob", "olga")]
        assert jwt.get_unverified_header(new)["kid"] != jwt.get_unverified_header(old)["kid"]
        path = f"/threads/{thread}/requests"
        statuses = [await status(url, token, path) for token in (new, old, bob, olga)]
        assert statuses == [200, 200, 404, 200]

    await issuer.rotate(keep_old=False)
    assert await status(url, await issuer.token_for("alice")) == 200
    assert await status(url, old) == 401


async def test_tokens_that_are_not_for_this_gateway(client, processes, issuer):
    other = await start_provider(processes)
    async with hosted(client, **issuer.settings) as url:
        good = await issuer.sign_in("olga")
        claims = jwt.decode(good["access_token"], options={"verify_signature": False})
        key_id = {"kid": jwt.get_unverified_header(good["access_token"])["kid"]}
        refused = {
            "another audience": await issuer.token_for("olga", "urn:another"),
            "an ID token": good["id_token"],
            "another issuer": await other.token_for("olga"),
            "unsigned": jwt.encode(claims, None, "none", key_id),
            "a shared secret": jwt.encode(claims, jwt.Key.load("s" * 32, "HS256"), "HS256", key_id),
        }
        assert await status(url, good["access_token"]) == 200
        statuses = {name: await status(url, token) for name, token in refused.items()}
        assert statuses == dict.fromkeys(refused, 401)


async def test_a_withdrawn_key_stops_working_by_itself(client, issuer, monkeypatch):
    monkeypatch.setattr(jwts, "_FRESH", 1)
    async with hosted(client, **issuer.settings) as url:
        token = await issuer.token_for("alice")
        assert await status(url, token) == 200
        await issuer.rotate(keep_old=False)

        async def refused():
            return await status(url, token) == 401

        await until(refused)


async def test_known_keys_serve_while_the_provider_is_down(client, issuer):
    async with hosted(client, **issuer.settings) as url:
        known = await issuer.token_for("alice")
        assert await status(url, known) == 200
        await issuer.rotate(keep_old=True)
        unknown = await issuer.token_for("alice")
        issuer.process.kill()
        issuer.process.wait()
        assert [await status(url, token) for token in (unknown, known, TOKEN)] == [503, 200, 200]
