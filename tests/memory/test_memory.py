import asyncio
import secrets
from collections import Counter
from functools import partial

import pytest

import handloom
from handloom import Agent, UsageError, node
from handloom.bus import memory as stored
from handloom.client.memory import memory_of
from handloom.testing import Call
from handloom.tools.memory import memory_tools
from handloom.user_code.memory import Memory, ScratchMemory
from tests.history.common import MODEL, files_with


@node
async def keeper(ctx):
    """Calls the method of `ctx.memory` that its task names."""
    method, *arguments = ctx.input
    return {"got": await getattr(ctx.memory, method)(*arguments)}


def step(client, thread, scope="step", user="ann"):
    """The memory that one try of a step is given."""
    return Memory(partial(stored.StoredMemory, client.bus, "app", user, thread), scope, Counter())


async def test_a_later_thread_of_the_same_user_and_app_reads_it(run, client, serve):
    await run(keeper, ["put", "language", {"name": "French"}], user="ann", thread_id="first")
    assert (await run(keeper, ["get", "language"], user="ann")).output["got"] == {"name": "French"}
    assert (await run(keeper, ["get", "language"], user="bob")).output["got"] is None
    [entry] = await (await memory_of(client.bus, "ann", None)).search()
    assert (entry.key, entry.thread_id) == ("language", "first")
    other = node(name="other")(keeper.function)
    assert (await run(other, ["get", "language"], user="ann")).output["got"] is None
    with pytest.raises(UsageError, match="Name the app"):
        await memory_of(client.bus, "ann", None)


async def test_a_run_with_no_user_is_refused(run):
    result = await run(keeper, ["get", "language"])
    assert result.status == "failed"
    assert "no user" in result.detail


async def test_a_plain_function_uses_sync_and_is_told_so(run):
    @node
    def counter(ctx):
        if ctx.task == "wrongly":
            ctx.memory.put("visits", 0)
        return str(ctx.memory.sync.update("visits", lambda n: n + 1, default=0))

    assert [(await run(counter, user="ann")).output for _ in range(2)] == ["1", "2"]
    assert "ctx.memory.sync" in (await run(counter, "wrongly", user="ann")).detail


async def test_a_model_remembers_and_finds(run, provider):
    agent = Agent("agent", MODEL, tools=[*memory_tools()])
    put = Call("memory_put", {"key": "language", "value": "French"})
    provider.script = {"agent": [put, "Noted.", Call("memory_search", {"query": "french"}), "Oui."]}
    await run(agent, user="ann")
    assert (await run(agent, user="ann")).output == "Oui."
    assert "language" in str(provider.requests[-1])


async def test_no_id_or_key_reaches_another_user(client):
    names = ["ann", "ann.*", "*", ">", "ann.>", "Ann", "ann ", "a\r\nPUB x", "語" * 256]
    for user in names:
        await step(client, "t", user, user).put(user, user)
    for user in names:
        memory = step(client, "t", user=user)
        assert [entry.value for entry in await memory.search()] == [user]
        assert await memory.get("*") == ("*" if user == "*" else None)


async def test_concurrent_writers_lose_nothing(client):
    async with handloom.connect() as other:
        writers = [step(each, f"t{n}") for n, each in enumerate([client, other] * 8)]
        await asyncio.gather(
            *(each.update("all", lambda v, n=n: [*v, n], []) for n, each in enumerate(writers)),
            *(each.put(f"key {n}", n) for n, each in enumerate(writers)),
        )
    assert sorted(await writers[0].get("all")) == list(range(16))
    assert len(await writers[0].search(limit=100)) == 17


async def test_a_step_that_runs_again_undoes_no_later_write(client):
    async def body():
        memory = step(client, "first")
        await memory.put("language", "French")
        await memory.delete("pet")
        await memory.update("visits", lambda n: n + 1, 0)

    await body()
    later = step(client, "second")
    await later.put("language", "German")
    await later.put("pet", "cat")
    await body()
    found = {entry.key: entry.value for entry in await later.search()}
    assert found == {"language": "German", "pet": "cat", "visits": 1}


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ("Préfère le CAFÉ", "cafe"),
        ("Straße", "STRASSE"),
        ("我喜欢喝绿茶", "他喝什么绿茶"),
        ("ชอบกาแฟดำ", "กาแฟ"),
        ("मुझे हिंदी पसंद है", "हिंदी"),
        ({"drink": ["Любит ЧАЙ"]}, "чай?"),
        ("커피 좋아함", "커피를"),
    ],
)
async def test_search_in_any_script(value, query):
    store = ScratchMemory()
    memory = Memory(lambda: store)
    await memory.put("1", value)
    await memory.put("2", "unrelated")
    assert [entry.key for entry in await memory.search(query)] == ["1"]


async def test_limits(client, monkeypatch):
    monkeypatch.setattr(stored, "MAX_ENTRIES", 2)
    memory = step(client, "t")
    for key in "aba":
        await memory.put(key, 1)
    deep = []
    for _ in range(150):
        deep = [deep]
    for key, value, why in [
        ("c", 1, "2 entries"),
        ("a", "x" * 17_000, "16 KiB"),
        ("k" * 257, 1, "256 characters"),
        ("a", float("nan"), "NaN"),
        ("a", deep, "nested"),
    ]:
        with pytest.raises(UsageError, match=why):
            await memory.put(key, value)
    await memory.delete("b")
    await memory.put("c", 1)


@pytest.mark.slow
async def test_erasing_removes_the_bytes_and_revives_nothing(tmp_path):
    old, new, staff, kept = (f"marker-{secrets.token_hex(8)}" for _ in range(4))
    async with handloom.connect() as client, handloom.serve(keeper):
        await client.run(keeper, ["put", "k", kept], user="bob")
        await step(client, "old").put("k", old)
        await client.run(keeper, "-", thread_id="new")
        await step(client, "new").put("k", new)
        await step(client, None).put("other", staff)
        assert files_with(tmp_path, new)
        await client.erase("new")
        await step(client, "old").put("k", old)
        assert await step(client, None).get("k") is None
        with pytest.raises(UsageError, match="erased"):
            await step(client, "new", "late").put("k", new)
        assert (await client.erase_user("ann")).memories == 1
        assert not any(files_with(tmp_path, marker) for marker in (old, new, staff))
        assert await (await memory_of(client.bus, "bob", None)).get("k") == kept


async def test_a_backup_holds_it(run, client, tenant, tmp_path):
    await run(keeper, ["put", "language", "French"], user="ann", thread_id="first")
    await client.backup(tmp_path / "backup")
    async with handloom.connect(tenant=f"{tenant}-2") as restored:
        assert (await restored.restore(tmp_path / "backup")).threads == 1
        memory = await memory_of(restored.bus, "ann", None)
        assert await memory.get("language") == "French"
        await restored.erase("first")
        assert await memory.get("language") is None


async def test_a_backup_leaves_out_what_an_unfinished_erasure_has_left(
    run, client, tenant, tmp_path, monkeypatch
):
    await run(keeper, ["put", "language", "French"], user="ann", thread_id="first")

    async def cut_off(*_, **__):
        pass

    monkeypatch.setattr("handloom.engine.erasing.forget_thread", cut_off)
    await client.erase("first")
    assert await client.memory_get("ann", "language") == "French"
    await client.backup(tmp_path / "backup")
    async with handloom.connect(tenant=f"{tenant}-2") as restored:
        await restored.restore(tmp_path / "backup")
        assert await restored.memory_search("ann") == []


async def test_a_fork_and_a_private_thread_keep_their_writes(run, client):
    await run(keeper, ["put", "language", "French"], user="ann", thread_id="source")
    await client.fork("source", new_thread_id="fork")
    for thread, labels in [("fork", {}), ("trial", {"handloom.memory": "private"})]:
        ask = partial(run, keeper, user="ann", thread_id=thread, labels=labels)
        assert (await ask(["get", "language"])).output["got"] == "French"
        await ask(["put", "pet", "cat"])
        await ask(["delete", "language"])
        assert [each["key"] for each in (await ask(["search"])).output["got"]] == ["pet"]
    memory = await memory_of(client.bus, "ann", None)
    assert [entry.key for entry in await memory.search()] == ["language"]
    await client.fork("source", new_thread_id="live", effects=True)
    await run(keeper, ["put", "language", "German"], user="ann", thread_id="live")
    assert await memory.get("language") == "German"
