"""Gateways to test against, in this process or in their own."""

import json
import re
import time
from contextlib import asynccontextmanager, nullcontext
from typing import NamedTuple
from urllib.parse import quote

import httpx2
import jwt
import pytest

from handloom.client.connecting import open_client
from handloom.gateway import Tokens, address, listen, serving
from tests.support.waiting import until

TOKEN, READ_TOKEN = "full-token-for-tests", "read-token-for-tests"
JWT_SETTINGS = {
    "jwt_issuer": "tests",
    "jwt_audience": "handloom",
    "jwt_secret": "a-secret-that-signs-the-tests-tokens",
}


@asynccontextmanager
async def hosted(client, port=0, **settings):
    """It takes the static tokens above, and JWTs from `token_for`."""
    usual = {"token": TOKEN, "read_token": READ_TOKEN, **JWT_SETTINGS}
    chosen = client.settings.model_copy(update=usual | settings)
    async with open_client(chosen) if settings else nullcontext(client) as client:
        listener = listen("127.0.0.1", port)
        async with serving(client, Tokens.of(chosen), listener):
            yield address(listener)


def token_for(name, *roles, **claims):
    usual = {
        "sub": name,
        "roles": roles,
        "iss": JWT_SETTINGS["jwt_issuer"],
        "aud": JWT_SETTINGS["jwt_audience"],
        "exp": time.time() + 600,
    }
    return jwt.encode(usual | claims, jwt.Key.load(JWT_SETTINGS["jwt_secret"], "HS256"))


@pytest.fixture
async def gateway(client):
    """Its address."""
    async with hosted(client) as url:
        yield url


@pytest.fixture
async def http(gateway):
    async with caller(gateway) as http:
        yield http


def caller(url, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.AsyncClient(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False)


async def printed(process, pattern):
    """The first match in what a live process prints."""

    def found():
        assert process.poll() is None, process.log.read_text()
        return re.search(pattern, process.log.read_text())

    return await until(found)


async def spawn(processes, **environment):
    """A `handloom gateway` process. Its address is `process.url`."""
    process = processes.start("gateway", "--port=0", **{"HANDLOOM_TOKEN": TOKEN} | environment)
    process.url = (await printed(process, r"console at (\S+)"))[1]
    return process


def thread_path(thread_id):
    return f"/threads/{'=' if thread_id in ('.', '..') else ''}{quote(thread_id, safe='')}"


def run_path(started):
    return f"{thread_path(started['thread_id'])}/runs/{quote(started['run_id'], safe='')}"


async def start(http, team, task="Begin.", **options):
    response = await http.post("/runs", json={"team": team, "task": task, **options})
    assert response.status_code == 202, response.text
    return response.json()


async def finish(http, team, task="Begin.", **options):
    return (await http.get(run_path(await start(http, team, task, **options)))).json()


class Frame(NamedTuple):
    name: str
    id: str | None
    data: dict


@asynccontextmanager
async def listening(http, path, last_event_id=None):
    headers = {"Last-Event-ID": last_event_id} if last_event_id else {}
    async with http.stream("GET", path, headers=headers) as response:
        assert response.status_code == 200, await response.aread()
        yield _frames(response)


async def _frames(response):
    pending = b""
    async for chunk in response.aiter_bytes():
        *blocks, pending = (pending + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.split(": ", 1) for line in block.decode().split("\n"))
            if "data" in fields:
                yield Frame(fields["event"], fields.get("id"), json.loads(fields["data"]))
