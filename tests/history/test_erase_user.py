"""Erasing a person reaches all that is stored of them, and nothing of anyone else's."""

import asyncio
import json

import pytest

from handloom import Context, NotFoundError, UsageError, node
from handloom.projector import projecting
from tests.gateway.teams import echo

NAME, SAID = "alice@shop.example", "said-by-alice"


@node
async def keeper(ctx: Context) -> str:
    await ctx.memory.put("last", ctx.task[:20])
    return ctx.task


async def all_stored(client):
    js, tenant = client.bus.js, client.settings.tenant
    streams = [name for name in (await js.api("STREAM.NAMES"))["streams"] if name.endswith(tenant)]
    found = [each for name in streams async for each in js.scan_all(name, ">")]
    return b"".join(each.subject.encode() + each.body for each in found)


async def test_erases_threads_forks_and_memory_with_no_projector(client, run, monkeypatch):
    monkeypatch.setenv("HANDLOOM_SECRETS_KEY", "a-key-for-the-secrets-of-these-tests")
    await run(keeper, SAID * 5000, thread_id="large", user=NAME)
    await client.fork("large", 1, "fork")
    await client.start(keeper, SAID, thread_id="open", user=NAME, secrets={"oauth": "hers"})
    await run(keeper, f"Is {NAME[:5]} there?", thread_id="bob's", user="bob")
    await run(echo, NAME[:5], thread_id="like hers", user=NAME[:5])
    async with projecting(client.bus) as projector:
        assert len((await client.threads(user=NAME)).items) == 3
    assert SAID.encode() in await all_stored(client)

    assert (await client.erase_user(NAME)).threads == ["fork", "large", "open"]
    stored = await all_stored(client)
    assert [text for text in (NAME, SAID, "%40shop") if text.encode() in stored] == []
    assert not projector.path.exists()
    with pytest.raises(NotFoundError, match="erased"):
        await client.snapshot("fork")
    assert (await client.result("bob's")).status == (await client.result("like hers")).status
    assert (await client.erase_user(NAME)).threads == []
    with pytest.raises(UsageError, match="whom to erase"):
        await client.erase_user(None)


@pytest.mark.slow
async def test_commands_take_a_user_and_labels(client, serve, processes):
    async def command(*arguments):
        done = await asyncio.to_thread(processes.run, *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    await serve(echo)
    await client.run(echo, "Hi.", user=NAME)
    await command(
        "submit", "echo", "Hi.", "--thread=t", f"--user={NAME}", "--label=seats=5", "--detach"
    )
    async with projecting(client.bus):
        [thread] = (await command("threads", f"--user={NAME}", "--label=seats=5"))["items"]
        assert (thread["thread_id"], thread["labels"]) == ("t", {"seats": "5"})
        assert len((await command("erase", f"--user={NAME}", "--yes"))["threads"]) == 2
        assert (await client.threads()).items == []
