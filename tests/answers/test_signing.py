"""Where workers check signatures, an answer is signed or refused. An export can be verified."""

import asyncio
import json

import pytest

import handloom
from handloom import Agent, UsageError, ask_user
from handloom.client.connecting import open_client
from handloom.errors import ForbiddenError, UnavailableError
from handloom.settings import Settings
from handloom.signing import new_private_key, public_key_of
from handloom.testing import Call
from handloom_contracts.facts import Answered
from tests.gateway.hosting import TOKEN, hosted, token_for
from tests.gateway.teams import cashier
from tests.support.ports import free_port
from tests.support.waiting import events_of

KEY = new_private_key()
PUBLIC = public_key_of(KEY)


@pytest.fixture
def checking(serve, monkeypatch, provider):
    """Serves a team whose workers alone have the public key."""
    provider.script = lambda request: "Done." if request.results else Call("refund", {"amount": 5})

    async def checking(team, keys=PUBLIC):
        with monkeypatch.context() as patch:
            patch.setenv("HANDLOOM_ANSWER_PUBLIC_KEYS", keys)
            await serve(team)

    return checking


def client_with(**settings):
    return open_client(Settings.read(**settings))


async def asking(client, team="cashier", thread="t"):
    [request] = (await client.run(team, "Refund.", thread_id=thread)).requests
    return thread, request.id


async def test_a_client_with_either_trusted_key_signs(client, checking):
    await checking(cashier(paid := []), f"{PUBLIC},{public_key_of(newer := new_private_key())}")
    for amount, key in enumerate((KEY, newer)):
        async with client_with(answer_private_key=key) as signer:
            await signer.approve(*await asking(client, thread=str(amount)), {"amount": amount})
        assert (await client.result(str(amount))).output == "Done."
    assert paid == [0, 1]


async def test_a_large_answer_is_signed_as_it_is_stored(client, checking, provider):
    provider.script = {"clerk": [Call("ask_user", {"question": "Which?"}), "Done."]}
    await checking(Agent("clerk", "gpt-6-luna", tools=[ask_user()]))
    async with client_with(answer_private_key=KEY) as signer:
        await signer.resolve(*await asking(client, "clerk"), "this one " * 5000)
    assert (await client.result("t")).output == "Done."


async def test_an_answer_that_would_be_ignored_is_refused(client, checking):
    await checking(cashier([]))
    ids = await asking(client)
    with pytest.raises(UsageError, match="set HANDLOOM_GATEWAY_URL and HANDLOOM_TOKEN"):
        await client.approve(*ids)
    async with hosted(client) as keyless:
        for settings, error, remedy in [
            ({"answer_private_key": new_private_key()}, UsageError, "do not trust"),
            ({"gateway_url": keyless}, UsageError, "set HANDLOOM_TOKEN"),
            (
                {"gateway_url": keyless, "token": "not-the-gateways-token"},
                UsageError,
                "Send a valid token",
            ),
            ({"gateway_url": keyless, "token": TOKEN}, UnavailableError, "this gateway has no key"),
            (
                {"gateway_url": f"http://127.0.0.1:{free_port()}", "token": TOKEN},
                UnavailableError,
                "No gateway answered",
            ),
        ]:
            async with client_with(**settings) as other:
                with pytest.raises(error, match=remedy):
                    await other.reject(*ids)
    assert await events_of(client, "t", Answered) == []


async def test_a_client_without_the_key_answers_through_the_gateway(client, checking):
    await checking(cashier(paid := [], approver="finance"))
    ids = await asking(client, thread="a/b c")
    async with hosted(client, answer_private_key=KEY) as url:
        async with client_with(gateway_url=url, token=TOKEN) as operator:
            with pytest.raises(ForbiddenError, match="role 'finance'"):
                await operator.approve(*ids, role="finance")
        async with client_with(gateway_url=url, token=token_for("fay", "finance")) as fay:
            await fay.approve(*ids, {"amount": 4}, by="someone else", role="finance")
    assert ((await client.result("a/b c")).output, paid) == ("Done.", [4])
    [answer] = await events_of(client, "a/b c", Answered)
    assert (answer.data.by, answer.data.role) == ("fay", "finance")


async def test_a_background_approval_is_signed_too(client, checking):
    await checking(cashier(paid := [], background=True))
    await client.run("cashier", "Refund.", thread_id="t")
    [request] = await client.requests("t")
    with pytest.raises(UsageError, match="only signed answers"):
        await client.approve("t", request.id)
    async with client_with(answer_private_key=KEY) as signer:
        started = await signer.approve("t", request.id)
    assert ((await client.result("t", started.run_id)).status, paid) == ("completed", [5])


async def test_unsigned_answers_work_again_once_workers_stop_checking(
    client, checking, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("HANDLOOM_ANSWER_PUBLIC_KEYS", PUBLIC)
        async with handloom.serve(team := cashier(paid := [])):
            ids = await asking(client)
    with pytest.raises(UsageError, match="only signed answers"):
        await client.approve(*ids)
    async with handloom.serve(team):
        await client.approve(*ids)
        assert ((await client.result("t")).output, paid) == ("Done.", [5])


@pytest.mark.slow
async def test_commands_make_a_key_answer_and_verify_an_export(client, checking, processes):
    async def command(*arguments, **environment):
        return await asyncio.to_thread(processes.run, *arguments, **environment)

    pair = json.loads((await command("keygen", "--json")).stdout)
    await checking(cashier([], approver="finance"), pair["public_key"])
    ids = await asking(client)
    token = "fay+finance:a-static-token"
    async with hosted(client, answer_private_key=pair["private_key"], token=token) as url:
        through = {"HANDLOOM_GATEWAY_URL": url, "HANDLOOM_TOKEN": token}
        approved = await command("approve", *ids, "--role=finance", **through)
        assert approved.returncode == 0, approved.stderr
    await client.result("t")
    await client.fork("t", new_thread_id="copy")
    await client.export("copy", path := processes.folder / "copy.jsonl")

    async def verified(key):
        done = await command("verify", path, f"--key={key}", "--json", HANDLOOM_TENANT="auditor")
        return done.returncode, [(each["by"], each["verdict"]) for each in json.loads(done.stdout)]

    assert await verified(pair["public_key"]) == (0, [("fay", "valid")])
    path.write_text(path.read_text().replace('"amount":5', '"amount":50'))
    assert await verified(pair["public_key"]) == (1, [("fay", "invalid")])
