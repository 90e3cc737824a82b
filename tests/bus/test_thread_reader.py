"""A read of a thread gives what a scan would, and asks for nothing that makes the server scan."""

import json
import random

import pytest

from handloom.bus import thread_reader
from handloom.bus.jetstream import EXPECTED

pytestmark = pytest.mark.malformed_events


class Writer:
    def __init__(self, bus, thread):
        self.bus, self.thread = bus, thread
        self.marks = [(0, 0)]
        """The sequence and position after each write."""

    async def events(self, count=1):
        after, position = self.marks[-1]
        guard = {EXPECTED: str(after), f"{EXPECTED}-Subject": self.bus.subjects.event(self.thread)}
        bodies = [self._envelope(position + n + 1) for n in range(count)]
        self.marks.append((await self._send(self.thread, bodies, guard), position + count))

    async def stray(self):
        """Its guard is about its own subject, and so says nothing of the thread."""
        subject = self.bus.subjects.event(self.thread, f"stray{len(self.marks)}", "_", "_")
        guard = {EXPECTED: "0", f"{EXPECTED}-Subject": subject}
        sequence = await self.bus.js.publish(subject, b"no event", guard)
        self.marks.append((sequence, self.marks[-1][1]))

    async def others(self, count):
        await self._send("other", [b"{}"] * count, {})

    async def _send(self, thread, bodies, guard):
        subject = self.bus.subjects.event(thread, "a", "_", "_")
        return await self.bus.log.appender.send([(subject, body) for body in bodies], guard)

    def _envelope(self, position):
        fixed = {"specversion": "1.0", "id": "", "source": "", "type": "", "format": 1}
        place = {"time": "2027-01-01T00:00:00Z", "thread": self.thread, "position": position}
        return json.dumps(fixed | place).encode()


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(thread_reader, "STEP", 5)


async def sequences(messages):
    return [stored.sequence async for stored in messages]


async def test_it_gives_what_a_scan_gives_from_any_point(client):
    bus = client.bus
    for seed in range(25):
        chance, writer = random.Random(seed), Writer(bus, f"t{seed}")
        for _ in range(chance.randrange(10)):
            await chance.choice([writer.events] * 4 + [writer.stray])()
            if chance.random() < 0.3:
                await writer.events(chance.randrange(2, 5))
            if chance.random() < 0.4:
                await writer.others(chance.randrange(1, 200))
        if seed % 3 == 0 and writer.marks[1:]:
            await bus.js.delete(bus.log.stream, chance.choice(writer.marks[1:])[0])
        for after, position in writer.marks:
            scanned = bus.js.scan(bus.log.stream, bus.subjects.event(writer.thread), after)
            read = bus.log.read(writer.thread, after, position)
            assert await sequences(read) == await sequences(scanned), (seed, after)


async def test_no_page_crosses_a_gap_or_the_threads_end(client, monkeypatch):
    bus, writer, pages = client.bus, Writer(client.bus, "t"), []
    for events in 20, 2, 1:
        for _ in range(events):
            await writer.events()
        await writer.others(400)
    page = bus.js.page

    async def noted(stream, subject, after, most, most_bytes):
        pages.append((after, most))
        return await page(stream, subject, after, most, most_bytes)

    monkeypatch.setattr(bus.js, "page", noted)
    every = [sequence for sequence, _ in writer.marks[1:]]
    assert await sequences(bus.log.read("t")) == every
    assert await sequences(bus.log.read("t", *writer.marks[17])) == every[17:]
    assert await sequences(bus.log.read("t", *writer.marks[-1])) == []
    assert pages == [(0, 20)]
