"""When a worker opens and closes a resource, and who is given it."""

from __future__ import annotations

import asyncio
import threading
from contextlib import asynccontextmanager
from typing import Annotated

import pytest

import handloom
from handloom import Agent, Context, Graph, RoundRobin, node, resource, tool
from handloom.cli.checks import check_all
from handloom.errors import UsageError
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.testing import Call, Harness, replay_async
from handloom.tools.resources import Resources
from handloom.worker import hosting


def noted(name, log):
    async def opening():
        log.append(f"open {name}")
        yield name
        log.append(f"close {name}")

    opening.__name__ = name
    return resource(opening)


async def test_a_tool_gets_it_and_the_model_cannot_see_or_set_it(run, provider):
    log = []
    db = noted("db", log)

    @tool
    def find(order: str, pool: Annotated[object, db]) -> str:
        return f"{order} in {pool}"

    calls = [Call("find", {"order": "7"}), Call("find", {"order": "8", "pool": "mine"})]
    provider.script = {"clerk": [calls, lambda request: " | ".join(request.results)]}

    result = await run(Agent("clerk", "gpt-6-luna", tools=[find]))

    assert result.output.startswith("7 in db | ")
    assert "pool: Extra inputs are not permitted" in result.output
    assert list(find.schema.parameters["properties"]) == ["order"]
    assert log == ["open db"]


async def test_a_process_opens_only_its_own_nodes_and_each_once(tenant):
    log = []
    db, mail = noted("db", log), noted("mail", log)

    @resource
    def orders(pool: Annotated[str, db]):
        log.append(f"open orders on {pool}, off the loop: {threading.get_ident() != loop}")
        yield
        log.append("close orders")

    @node
    def reader(ctx, pool: Annotated[str, db], table: Annotated[None, orders]): ...

    @node
    def sender(ctx, client: Annotated[str, mail]): ...

    loop = threading.get_ident()
    async with handloom.serve(RoundRobin("desk", [reader, sender]), only=["reader"]):
        assert log == ["open db", "open orders on db, off the loop: True"]
    assert log[2:] == ["close orders", "close db"]


async def test_it_is_closed_after_the_drain_even_if_the_block_fails(client):
    log, started = [], asyncio.Event()
    db = noted("db", log)

    @node
    async def slow(ctx: Context, pool: Annotated[str, db]):
        started.set()
        await asyncio.sleep(0.1)
        log.append("used")

    async def serve_and_fail():
        async with handloom.serve(slow):
            await client.start(slow, "Begin.")
            await started.wait()
            raise KeyError

    with pytest.raises(KeyError):
        await serve_and_fail()
    assert log == ["open db", "used", "close db"]


async def test_one_that_cannot_open_stops_the_worker_and_closes_the_rest(serve, client):
    log = []
    db = noted("db", log)

    @resource
    def mail():
        raise OSError("no route")

    @node
    def sender(ctx, pool: Annotated[str, db], smtp: Annotated[str, mail]): ...

    with pytest.raises(UsageError, match="Resource 'mail' could not be opened: OSError: no route"):
        await serve(sender)
    assert log == ["open db", "close db"]
    assert not await client.replicas()


async def test_every_way_to_write_one(run):
    @resource
    def plain():
        return iter("ab")

    @resource
    async def awaited():
        return "c"

    @resource
    @asynccontextmanager
    async def managed():
        yield "d"

    @node
    def join(
        ctx, a: Annotated[object, plain], c: Annotated[str, awaited], d: Annotated[str, managed]
    ):
        return next(a) + c + d

    assert (await run(join)).output == "acd"


def test_a_harness_replaces_one():
    log = []
    db = noted("db", log)

    @node
    def reader(ctx, pool: Annotated[str, db]):
        return pool

    with Harness(reader, resources={db: "fake"}) as harness:
        assert harness.run("Read.").output == "fake"
    assert not log


async def test_a_replay_opens_none_and_a_closed_one_is_named(run, client, tmp_path):
    log = []
    db = noted("db", log)

    @node
    def reader(ctx, pool: Annotated[str, db]):
        return pool

    await client.export((await run(reader)).thread_id, tmp_path / "thread.jsonl")
    await replay_async(tmp_path / "thread.jsonl", reader)
    app = App("closed", [Graph("trial", [reader])])
    app.resources = Resources(closed=True)
    async with hosting(app, Settings.read()):
        result = await client.run("trial", "Read.")

    assert "Resource 'db' is not open here" in result.detail
    assert log == ["open db"]


async def test_check_tries_each_one(tenant):
    log = []
    db = noted("db", log)

    @resource
    def mail():
        raise OSError("no route")

    @node
    def sender(ctx, pool: Annotated[str, db], smtp: Annotated[str, mail]): ...

    found = await check_all(App("desk", [sender]), Settings.read(), 30)

    tried = {each.name: each.severity for each in found if each.kind == "resource"}
    assert (tried, log) == ({"db": "ok", "mail": "error"}, ["open db", "close db"])


def test_a_parameter_that_nothing_fills_is_refused():
    with pytest.raises(UsageError, match="one argument, the Context"):
        node(name="reader")(lambda ctx, pool: None)
    with pytest.raises(UsageError, match=r"only other resources.*'dsn'"):
        resource(lambda dsn: None)
