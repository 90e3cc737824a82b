import asyncio

import psutil
import pytest

from handloom import Agent, Context, RoundRobin, node
from handloom.testing import Hold, Say
from handloom_contracts.facts import ModelStarted
from tests.gateway.hosting import caller, finish, listening, run_path, spawn, start
from tests.gateway.teams import echo
from tests.support.waiting import events_of, until

FIRST = " ".join(f"first{number}" for number in range(40))
SECOND = " ".join(f"second{number}" for number in range(40))

WRITER = """
from handloom import Agent
team = Agent("writer", "gpt-6-luna")
"""


class Reader:
    """Shows a reply as docs/reference/gateway.md says to, over any number of connections."""

    def __init__(self, http, path):
        self.http, self.path = http, path
        self.text, self.last_id, self.frames = "", None, []

    async def read(self, enough=lambda: False):
        async with listening(self.http, self.path, self.last_id) as frames:
            async for frame in frames:
                self.frames.append(frame)
                self.last_id = frame.id or self.last_id
                if frame.name == "delta":
                    assert frame.data["offset"] in (0, len(self.text))
                    self.text = self.text[: frame.data["offset"]] + frame.data["text"]
                if enough():
                    return

    @property
    def positions(self):
        return [frame.data["position"] for frame in self.frames if frame.name == "event"]

    def check_whole(self, text):
        assert self.text == text == self.frames[-1].data["output"]
        assert self.positions == list(range(1, len(self.positions) + 1))
        assert [frame.data.get("type") for frame in self.frames].count("handloom.run_ended") == 1


async def begin(http, go):
    """A reader that has been shown 20 words, and then lost its connection."""
    reader = Reader(http, f"{run_path(await start(http, 'writer', thread_id='t'))}/stream")
    reading = asyncio.create_task(reader.read(lambda: "first19" in reader.text))
    await until(lambda: reader.frames)
    go.set()
    await reading
    return reader


@pytest.fixture
def writing(provider):
    """The first reply begins at `go.set()`, and is held after 20 words."""

    async def first(_):
        await until(go.is_set)
        return Say(FIRST, hold=hold)

    go, hold = asyncio.Event(), Hold(after=20)
    provider.script = {"writer": [first, SECOND]}
    return go, hold


async def test_resumes_after_any_event_with_no_gap_or_repeat(http, serve):
    await serve(RoundRobin("ring", [echo], max_turns=4, max_repeats=None))
    run = await finish(http, "ring", "Line\u2028one\r\n\ndata: two", thread_id="t")
    for path in (f"{run_path(run)}/stream", "/threads/t/stream?after=0"):
        reader = Reader(http, path)
        for _ in range(7):
            await reader.read(lambda: True)
        assert reader.positions == list(range(1, 8))
        assert reader.frames[-1].data["data"]["message"]["text"] == run["output"]


async def test_a_reconnect_mid_reply_shows_the_stored_text(http, serve, writing):
    go, hold = writing
    await serve(Agent("writer", "gpt-6-luna"))
    reader = await begin(http, go)
    hold.release()
    await reader.read()
    reader.check_whole(FIRST)


async def test_a_killed_workers_text_is_replaced(
    http, client, processes, writing, serve, monkeypatch
):
    monkeypatch.setenv("HANDLOOM_LEASE", "1")
    worker = await processes.serve(processes.write(WRITER))
    reader = await begin(http, writing[0])
    worker.kill()
    await serve(Agent("writer", "gpt-6-luna"), app="team")
    seen = len(reader.frames)
    await reader.read()

    reader.check_whole(SECOND)
    abandoned, _ = await events_of(client, "t", ModelStarted)
    mark = next(frame.data for frame in reader.frames[seen:] if frame.name == "delta")
    assert (mark["call"], mark["offset"], mark["text"]) == (abandoned.position, 0, "")


async def test_a_stalled_reader_holds_bounded_memory_and_loses_nothing(client, serve, processes):
    @node
    def talker(ctx: Context) -> str:
        return "x" * 30_000

    turns = 1500
    await serve(RoundRobin("ring", [talker], max_turns=turns, max_repeats=None))
    await client.run("ring", "Warm up.", thread_id="t", limits={"ring": 1})
    gateway = await spawn(processes)
    memory = psutil.Process(gateway.pid).memory_info
    async with caller(gateway.url) as http, listening(http, "/threads/t/stream") as frames:
        await anext(frames)
        before = memory().rss
        await client.run("ring", "Say 45 MB.", thread_id="t")
        assert memory().rss - before < 20 << 20

        last = (await client.snapshot("t")).position
        for position in range(2, last + 1):
            assert (await anext(frames)).id == str(position)
        assert last > turns
