"""Handloom's Python client. The nodes are in `teams`, and run in processes of their own."""

import asyncio
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

from faststream import FastStream

import handloom
from handloom import projector
from handloom.bus.bus import open_bus
from handloom.bus.jetstream import EXPECTED
from handloom.settings import Settings
from handloom_contracts.subjects import NOBODY
from tests.benchmarks import work


class Entry:
    def __init__(self, client):
        self._client = client

    async def relay(self, thread, task, turns):
        result = await self._run("ring", task, turns, thread_id=thread)
        return [message.text for message in result.messages[1:]]

    async def fan_out(self, thread, width):
        return (await self._run("spread", width, thread_id=thread)).output

    async def remember(self, thread, messages):
        await self._run("history", work.message(0, "user", 200), messages - 1, thread_id=thread)

    async def supervise(self, thread):
        return (await self._run("supervised", work.QUESTION, thread_id=thread)).output

    async def ready(self, replicas):
        async with asyncio.timeout(60):
            while min((a.replicas for a in await self._client.agents()), default=0) < replicas:
                await asyncio.sleep(0.02)
            while True:
                with suppress(handloom.UnavailableError):
                    await self._client.threads(limit=1)
                    return

    async def deployed(self, team, app):
        async with asyncio.timeout(60):
            while True:
                with suppress(handloom.NotFoundError):
                    if (await self._client.bus.registry.team(team)).app == app:
                        return
                await asyncio.sleep(0.02)

    async def result(self, team, task):
        return (await self._run(team, task)).model_dump(mode="json")

    async def subscribe(self, events, ordered):
        """The seconds until a new durable subscription has handled that many events."""
        broker = handloom.Subscriptions()
        positions, handled = defaultdict(list), asyncio.Semaphore(0)

        @broker.on(f"s{_new_id()}", from_start=True, ordered=ordered)
        async def note(event: handloom.Event) -> None:
            positions[event.thread].append(event.position)
            handled.release()

        async with FastStream(broker, logger=None):
            start = time.perf_counter()
            for _ in range(events):
                await handled.acquire()
            seconds = time.perf_counter() - start
        for seen in positions.values():
            work.expect("the events", seen if ordered else sorted(seen), [*range(1, len(seen) + 1)])
        return seconds

    async def append(self, threads, each):
        """Guarded appends of a turn's size, to a tenant that nobody reads. Gives its length."""

        async def write(thread):
            subject, after = bus.subjects.event(thread, "replied", "a", "b"), 0
            for _ in range(each):
                guard = {EXPECTED: str(after), f"{EXPECTED}-Subject": bus.subjects.event(thread)}
                after = await bus.log.appender.send([(subject, b"x" * 800)], guard)

        async with open_bus(Settings.read(tenant="bare")) as bus:
            await asyncio.gather(*(write(_new_id()) for _ in range(threads)))
            return (await bus.log.extent()).messages

    async def copy(self, thread, events):
        """Copies a thread under new ids. The work is done, so it is addressed to nobody."""
        log = self._client.bus.log
        original = [each async for each in log.read(thread)]

        def copied(name):
            for _, subject, body, _ in original:
                to_nobody = f"{subject.replace(thread, name).rpartition('.')[0]}.{NOBODY}"
                yield to_nobody, body.replace(thread.encode(), name.encode())

        while (await log.extent()).messages < events:
            copies = ([*copied(_new_id())] for _ in range(min(200, 1 + events // len(original))))
            await asyncio.gather(*(log.appender.send(each, {}) for each in copies))
            with suppress(handloom.UnavailableError):
                await self._client.threads(limit=1)  # lets the projector keep up

    async def threads(self):
        pages = [await self._client.threads(limit=500)]
        while cursor := pages[-1].cursor:
            pages.append(await self._client.threads(limit=500, cursor=cursor))
        return [thread.model_dump(mode="json") for page in pages for thread in page.items]

    async def rebuild(self):
        await projector.rebuild(self._client.bus)

    async def outputs(self, team, task, turns=None, runs=1):
        results = await asyncio.gather(*(self._run(team, task, turns) for _ in range(runs)))
        return [result.output for result in results]

    async def streams(self, count):
        """For each, the seconds until its first text, and all its text."""
        return await asyncio.gather(*(self._stream() for _ in range(count)))

    async def _stream(self):
        start, first, text = time.perf_counter(), None, ""
        run = await self._client.start("talking", work.QUESTION, limits={"talking": 1})
        async for item in self._client.stream(run.thread_id, run.run_id):
            if isinstance(item, handloom.Delta):
                first = first or time.perf_counter() - start
                text = text[: item.offset] + item.text
        return first, text

    async def _run(self, team, task, turns=None, **options):
        result = await self._client.run(
            team, task, limits={team: turns} if turns else {}, **options
        )
        work.expect(f"the run ({result.detail})", result.status, "completed")
        return result


def _new_id():
    return uuid.uuid4().hex


@asynccontextmanager
async def start():
    async with handloom.connect() as client:
        yield Entry(client)
