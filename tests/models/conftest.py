import asyncio
import json
import os
from dataclasses import dataclass

import pytest

from handloom.models import close_clients
from handloom.testing import ScriptedProvider


@pytest.fixture(autouse=True)
async def isolated(monkeypatch):
    """No provider setting of the developer's reaches a test, and no client outlives one."""
    prefixes = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "DEEPSEEK_", "HANDLOOM_SCRIPTED")
    for name in list(os.environ):
        if name.startswith(prefixes):
            monkeypatch.delenv(name)
    yield
    await close_clients()


@pytest.fixture
def provider(monkeypatch):
    """The strict provider, which every model reaches. A request that it refuses fails the test."""
    with ScriptedProvider({"": "Fine."}) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        yield provider
        provider.verify()


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


class Canned:
    """A loopback server that answers every request with the same bytes."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self.answer({})

    def answer(self, body, status=200, content_type="application/json", headers=None, missing=0):
        """`missing` bytes are promised and never sent."""
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        data = text.encode() if isinstance(text, str) else text
        fields = {"content-type": content_type, "content-length": len(data) + missing}
        fields |= {"connection": "close", **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.response = f"HTTP/1.1 {status} Canned\r\n{head}\r\n".encode() + data

    def stream(self, *events, **options):
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        self.answer(text, content_type="text/event-stream", **options)

    async def serve(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v for k, _, v in (line.partition(": ") for line in lines)}
        body = json.loads(await reader.readexactly(int(headers["content-length"])))
        self.requests.append(Received(first.split()[1], headers, body))
        writer.write(self.response)
        writer.close()


@pytest.fixture
async def canned():
    canned = Canned()
    async with await asyncio.start_server(canned.serve, "127.0.0.1", 0) as server:
        canned.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield canned
