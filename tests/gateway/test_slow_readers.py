"""Readers that stall hold little of the gateway's memory, and lose nothing."""

import asyncio
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest

from handloom import Context, RoundRobin, node
from tests.gateway.hosting import TOKEN, caller, spawn

READERS = 60


def stalled(url, path):
    reader = socket.socket()
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.connect(("127.0.0.1", urlsplit(url).port))
    reader.sendall(
        f"GET /v1{path} HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()
    )
    return reader


async def until_idle(process):
    """By then, it has sent each reader all that the connection will take."""
    used = None
    while used != (used := sum(process.cpu_times()[:2])):
        await asyncio.sleep(0.15)


@pytest.mark.parametrize(("turns", "size"), [(270, 30_000), (1, 8_000_000)])
async def test_sixty_stalled_readers_of_eight_megabytes(client, serve, processes, turns, size):
    @node
    def talker(ctx: Context) -> str:
        return f"{len(ctx.messages)}".ljust(size, "x")

    await serve(RoundRobin("ring", [talker], max_turns=turns))
    await client.run("ring", "Talk.", thread_id="t", request_id="r")
    last = (await client.snapshot("t")).position
    gateway = await spawn(processes)
    process = psutil.Process(gateway.pid)
    run = "/threads/t/runs/r/stream"
    paths = ["/threads/t/stream", run, f"{run}?after={last}", "/threads/t/export"]
    paths.append("/threads/t/transcript")

    async with caller(gateway.url) as http:
        whole = b"".join([line async for line in client.export_lines("t")])
        assert (await http.get("/threads/t/export")).content == whole
        before = process.memory_info().rss
        with ExitStack() as readers:
            for path in paths * (READERS // len(paths)):
                readers.enter_context(stalled(gateway.url, path))
            await until_idle(process)
            # A copy for each reader would be 480 MB.
            assert process.memory_info().rss - before < 200 << 20
            frames = (await http.get(run)).text
    assert frames.count("event: event\n") == last
    assert frames.count("event: result\n") == 1
