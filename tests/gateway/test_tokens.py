"""Who a token says that the caller is."""

import time

import pytest

from handloom.errors import UsageError
from handloom.gateway import Tokens
from handloom.gateway.identity import jwts
from handloom.gateway.refusals import UnauthorizedError
from handloom.settings import Settings
from tests.gateway.hosting import JWT_SETTINGS, caller, hosted, listening, token_for
from tests.gateway.teams import echo
from tests.support.waiting import until

SECRET = "0123456789abcdef"


async def who(sent, **settings):
    found = await Tokens.of(Settings.read(**JWT_SETTINGS | settings)).caller(f"Bearer {sent}")
    return found.name, found.access, found.answering_roles


@pytest.mark.parametrize(
    ("listed", "sent", "expected"),
    [
        (SECRET, SECRET, ("gateway", "full", ["staff"])),
        (f"ana:{SECRET}", SECRET, ("ana", "full", ["staff"])),
        (f"ana+legal:{SECRET}", f"ana+legal:{SECRET}", ("ana", "full", ["legal", "staff"])),
        ("has-a-colon:short", "has-a-colon:short", ("gateway", "full", ["staff"])),
    ],
)
async def test_static_tokens_can_have_names_and_roles(listed, sent, expected):
    assert await who(sent, token=listed) == expected


async def test_a_caller_cannot_rename_a_static_token():
    with pytest.raises(UnauthorizedError):
        await who(f"boss+finance:{SECRET}", token=f"ana:{SECRET}")


@pytest.mark.parametrize(
    ("claims", "settings", "expected"),
    [
        ({"roles": None}, {}, ("user", [])),
        ({"roles": ["user", "staff", "*", 7]}, {}, ("user", [])),
        ({"roles": "viewer"}, {}, ("read", [])),
        ({"roles": ["not an operator"]}, {}, ("user", ["not an operator"])),
        ({"roles": ["operator"]}, {"operator_role": "admin"}, ("user", ["operator"])),
        ({"roles": ["staff"]}, {"operator_role": "staff"}, ("full", ["staff"])),
        ({"realm": {"roles": ["viewer"]}}, {"jwt_roles_claim": "realm.roles"}, ("read", [])),
        (
            {"https://a.example/r": ["viewer"]},
            {"jwt_roles_claim": "https://a.example/r"},
            ("read", []),
        ),
    ],
)
async def test_roles_come_from_a_claim(claims, settings, expected):
    assert await who(token_for("ana", **claims), **settings) == ("ana", *expected)


@pytest.mark.parametrize("claims", [{"exp": None}, {"sub": ""}, {"sub": 7}, {"sub": "a\nb"}])
async def test_a_token_needs_an_expiry_and_a_plain_subject(claims):
    with pytest.raises(UnauthorizedError):
        await who(token_for("ana", **claims))


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"jwt_issuer": "https://id.example"}, "HANDLOOM_JWT_AUDIENCE"),
        ({"jwt_issuer": "id.example", "jwt_audience": "a"}, "a URL"),
        (JWT_SETTINGS | {"jwt_secret": "short"}, "at least 32"),
        (JWT_SETTINGS | {"viewer_role": "user"}, "never a role"),
        ({"token": f"ana:{SECRET},bo:{SECRET}"}, "share a token"),
        ({"token": SECRET, "cors_origins": "*"}, "HANDLOOM_CORS_ORIGINS"),
    ],
)
def test_refuses_to_start_with_unsound_settings(given, remedy):
    with pytest.raises(UsageError, match=remedy):
        Tokens.of(Settings.read(**given))


@pytest.mark.slow
async def test_a_stream_shows_nothing_after_its_token_expires(client, run, monkeypatch):
    monkeypatch.setattr(jwts, "_CLOCK_SKEW", 0)
    await run(echo, thread_id="t")
    async with hosted(client) as url:
        token = token_for("vic", "viewer", exp=(expires := int(time.time()) + 2))
        async with caller(url, token) as http, listening(http, "/threads/t/stream") as frames:
            await until(lambda: time.time() > expires)
            await run(echo, "too late", thread_id="t")
            seen = [frame async for frame in frames]
    assert "too late" not in str(seen)
    assert seen[-1].data["error"]["type"] == "unauthorized"
