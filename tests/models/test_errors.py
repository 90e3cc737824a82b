"""Each failure has a kind, a remedy and a policy."""

import socket
import time
from email.utils import formatdate
from itertools import count, takewhile

import pytest

from handloom.models import Model, ModelError, retry_delay
from handloom.testing import Fail, Hold, Say
from tests.models.common import failure, on_every_api, served


@on_every_api
async def test_kinds_and_that_no_sdk_retries(provider, name):
    kinds = {
        Fail(400): "bad_request",
        Fail(401): "auth",
        Fail(402): "quota",
        Fail(404): "not_found",
        Fail(429): "rate_limited",
        Fail(429, quota=True): "quota",
        Fail(500): "server_error",
        Fail(503): "overloaded",
        Fail(529): "overloaded",
    }
    provider.script = {"adder": list(kinds)}

    assert [(await failure(Model(name))).kind for _ in kinds] == list(kinds.values())
    assert len(provider.requests) == len(kinds)


@on_every_api
async def test_overflow(provider, name):
    provider.windows[name] = 1

    assert (await failure(Model(name))).kind == "overflow"


@on_every_api
async def test_retry_after(provider, name):
    provider.script = {"adder": Fail(429, retry_after=1.5)}

    assert (await failure(Model(name))).retry_after == 1.5


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
async def test_forms_of_retry_after(canned, headers, seconds):
    canned.answer({}, 429, headers=headers)

    assert (await failure(served(canned, "llama"))).retry_after == seconds


async def test_retry_after_as_a_date(canned):
    canned.answer({}, 429, headers={"retry-after": formatdate(time.time() + 900, usegmt=True)})

    assert 700 < (await failure(served(canned, "llama"))).retry_after <= 900


@on_every_api
async def test_a_reply_that_never_ends_times_out(provider, name):
    provider.script = {"adder": Say("One two", hold=Hold(after=1))}

    error = await failure(Model(name, timeout=0.05))

    assert error.kind == "timeout"
    assert "timeout (0.05 s)" in str(error)


@on_every_api
async def test_a_server_that_is_down(canned, name):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        canned.url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        error = await failure(served(canned, name))

    assert error.kind == "connection"
    assert canned.url.removeprefix("http://") in str(error)


@on_every_api
async def test_a_proxys_error_page_becomes_one_short_line(canned, name):
    canned.answer("<h1>Bad\r\ngateway\x1b[2J</h1>" * 500, 502, "text/html")

    error = await failure(served(canned, name))

    assert error.kind == "server_error"
    assert "HTTP 502: <h1>Bad gateway" in str(error)
    assert str(error).isprintable()
    assert len(str(error)) < 600


def delays(error):
    return list(takewhile(lambda d: d is not None, (retry_delay(error, n) for n in count(1))))


def test_delays_grow_to_a_ceiling_and_end():
    waits = delays(ModelError("", "rate_limited"))

    assert len(waits) == 11
    assert 0.25 <= waits[0] <= 0.5
    assert 30 <= waits[-1] <= 60


def test_the_providers_wait_is_kept_unless_it_is_hours():
    assert all(8 <= wait <= 10 for wait in delays(ModelError("", "overloaded", retry_after=8)))
    assert delays(ModelError("", "rate_limited", retry_after=7200)) == []


@pytest.mark.parametrize("kind", ["quota", "auth", "bad_request", "overflow", "refused", "blocked"])
def test_what_would_fail_again_is_not_retried(kind):
    assert delays(ModelError("", kind, retry_after=1)) == []
