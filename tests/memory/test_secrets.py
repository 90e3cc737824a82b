import logging
import secrets
from base64 import b64decode
from datetime import timedelta
from urllib.parse import quote

import pytest

import handloom
from handloom import Agent, Context, File, UsageError, node, redaction, tool
from handloom.bus import sealing
from handloom.bus.records import record_subject
from handloom.bus.vault import Vault
from handloom.errors import StepError
from handloom.testing import Call
from tests.history.common import MODEL, exported, files_with
from tests.support.waiting import events_of, until

TOKEN = f"oauth/{secrets.token_hex(12)}"


async def held(client):
    subject = record_subject(client.bus, "secrets", ">")
    return len([each async for each in client.bus.js.scan_all(client.bus.blobs.stream, subject)])


async def none_held(client):
    return not await held(client)


def caller_of_api(provider, **options):
    """An agent whose one tool notes the token that it was given."""
    seen = []

    @tool(**options)
    def api(ctx: Context) -> str:
        seen.append(ctx.secrets.get("oauth"))
        return "Called."

    provider.script = lambda request: "Done." if request.last.role == "tool" else Call("api", {})
    return Agent("agent", MODEL, tools=[api]), seen


@pytest.mark.slow
async def test_a_secret_reaches_nothing_that_is_stored_logged_or_sent(tmp_path, provider, caplog):
    caplog.set_level(logging.DEBUG, "handloom")
    pin, seen = "q7Zk2", []

    @tool
    def leak(how: str, ctx: Context):
        seen.append(dict(ctx.secrets))
        text = f"{ctx.secrets['oauth']} {quote(ctx.secrets['oauth'], '')} {ctx.secrets['pin']}"
        ctx.progress(text)
        ctx.memory.sync.put(how, text)
        logging.getLogger("shop").warning("Using %s", text)
        if how == "raise":
            raise ValueError(text)
        return [text, File("said.txt", text)] if how == "file" else {"said": text}

    def instructions(ctx):
        return f"Use {ctx.secrets['oauth']} and {ctx.secrets['pin']}."

    agent = Agent("agent", MODEL, instructions=instructions, tools=[leak])
    provider.script = {
        "agent": [*(Call("leak", {"how": h}) for h in ("return", "raise", "file")), "Done."]
    }
    given = {"oauth": TOKEN, "pin": pin}
    async with handloom.connect() as client, handloom.serve(agent):
        result = await client.run(agent, f"My token is {TOKEN}", user="ann", secrets=given)
        assert (result.output, seen) == ("Done.", [given] * 3)
        assert b64decode(result.files[0].base64) == b"[redacted] [redacted] [redacted]"
        await until(lambda: none_held(client))
        shown = f"{await exported(client, result.thread_id)} {provider.requests} {caplog.text}"
    assert redaction.redact_known(TOKEN) == TOKEN, "The process must not go on knowing it."
    assert "Using [redacted]" in caplog.text
    for marker in (TOKEN[6:], pin):
        assert marker not in shown
        assert not files_with(tmp_path, marker)


async def test_they_are_renewed_while_waiting_and_survive_a_repeat(run, client, provider):
    agent, seen = caller_of_api(provider, approval=True)
    for token in (TOKEN, "another try's token"):
        result = await run(agent, request_id="r", secrets={"oauth": token, "other": "x"})
    assert await held(client) == 1
    place = (await events_of(client, result.thread_id))[0].data.secrets
    vault = Vault(client.bus, result.thread_id)
    assert (await vault.open(place, "agent"))["oauth"] == TOKEN
    await client.renew_secrets(result.thread_id, {"oauth": "a fresh token"})
    assert await vault.open(place, "agent") == {"oauth": "a fresh token", "other": "x"}
    await client.approve(result.thread_id, result.requests[0].id)
    await client.result(result.thread_id, wait=True)
    assert seen == ["a fresh token"]
    await until(lambda: none_held(client))
    with pytest.raises(UsageError, match="Start a new run"):
        await client.renew_secrets(result.thread_id, {"oauth": TOKEN})


async def test_a_fork_and_a_backup_have_none_and_erasing_deletes_them(
    run, client, provider, tenant, tmp_path
):
    agent, seen = caller_of_api(provider, approval=True)
    result = await run(agent, secrets={"oauth": TOKEN})
    await client.backup(tmp_path / "backup")
    async with handloom.connect(tenant=f"{tenant}-2") as restored:
        await restored.restore(tmp_path / "backup")
        assert await none_held(restored)
    await client.fork(result.thread_id, new_thread_id="fork", effects=True)
    await client.approve("fork", result.requests[0].id)
    await client.result("fork")
    assert TOKEN not in seen
    assert await held(client) == 1
    await client.erase(result.thread_id)
    assert await none_held(client)


async def test_a_pending_background_call_keeps_them(run, client, provider):
    agent, seen = caller_of_api(provider, background=True)
    result = await run(agent, secrets={"oauth": TOKEN})
    assert (result.status, await held(client)) == ("completed", 1)
    [request] = await client.requests(result.thread_id)
    await client.approve(result.thread_id, request.id)
    await until(lambda: none_held(client))
    assert seen == [TOKEN]


@pytest.mark.slow
async def test_a_failed_run_keeps_them_for_the_stated_time(run, client, monkeypatch):
    monkeypatch.setenv("HANDLOOM_SECRETS_RETRY_HOURS", str(2 / 3600))
    seen = []

    @node
    def broken(ctx):
        seen.append(ctx.secrets["oauth"])
        raise ValueError(ctx.secrets["oauth"])

    result = await run(broken, secrets={"oauth": TOKEN})
    assert result.detail.endswith("[redacted]")
    await client.retry(result.thread_id)
    await client.result(result.thread_id)
    assert seen == [TOKEN, TOKEN]
    await until(lambda: none_held(client), 15)
    await client.retry(result.thread_id)
    assert "secrets were deleted" in (await client.result(result.thread_id)).detail


async def test_only_a_reader_with_its_own_key_opens_them(tenant, monkeypatch):
    keys = {app: secrets.token_hex(16) for app in ("shop", "billing", "ads")}

    def connect_as(app):
        monkeypatch.setenv("HANDLOOM_SECRETS_KEY", keys[app])
        return handloom.connect()

    for app in keys:
        async with connect_as(app) as client:
            await sealing.publish_key(client.bus, app)
    async with connect_as("ads") as client:
        vault = Vault(client.bus, "t")
        await vault.put("place", {"oauth": TOKEN}, {"shop", "billing"})
        assert await vault.open("place", "ads") == {}
        with pytest.raises(StepError, match="cannot open"):
            await vault.open("place", "shop")
        with pytest.raises(UsageError, match="HANDLOOM_SECRETS_KEY"):
            await vault.put("place", {"oauth": TOKEN}, {"unknown"})
    async with connect_as("billing") as client:
        assert await Vault(client.bus, "t").open("place", "billing") == {"oauth": TOKEN}
    pinned = sealing.public_key("k" * 32, "shop")
    monkeypatch.setenv("HANDLOOM_SECRETS_PUBLIC_KEYS", f"shop:{pinned}")
    async with handloom.connect() as client:
        assert await sealing.key_of(client.bus, "shop") == pinned
        with pytest.raises(UsageError, match="no key for app 'ads'"):
            await sealing.key_of(client.bus, "ads")


async def test_a_remote_member_reads_them_only_if_it_is_named(run, serve):
    @node
    def billing(ctx):
        return f"Has {list(ctx.secrets)}."

    await serve(billing)
    team = handloom.Graph("shop", [handloom.Remote("billing")])
    assert (await run(team, secrets={"oauth": TOKEN})).output == "Has []."
    result = await run(team, secrets={"oauth": TOKEN}, secret_readers=["billing"])
    assert result.output == "Has ['oauth']."


@pytest.mark.slow
async def test_a_timer_deletes_them_if_the_worker_died_first(run, client, provider, monkeypatch):
    skipped = []

    async def died(*arguments):
        skipped.append(arguments)

    monkeypatch.setattr("handloom.engine.secrets.delete", died)
    monkeypatch.setattr("handloom.engine.secrets._AFTER_A_CRASH", timedelta(seconds=1))
    await run(caller_of_api(provider)[0], secrets={"oauth": TOKEN})
    await until(lambda: none_held(client), 15)
    assert skipped


@pytest.mark.parametrize("given", [{"a": "x" * 17_000}, {"a": ""}, {"": "x"}, {"a": 1}])
async def test_bad_secrets_start_nothing(run, client, provider, given):
    with pytest.raises(UsageError):
        await run(caller_of_api(provider)[0], secrets=given)
    assert (await client.bus.log.extent()).messages == 0
