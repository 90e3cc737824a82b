"""Runs that 0.1 left waiting, in a data folder, a backup and exports, finish on this code."""

import json
import os
import subprocess
import sys

import pytest

import handloom
from handloom.projector import projecting
from handloom.testing import Call, ScriptedProvider, replay_async
from tests.support.waiting import until
from tests.upgrade import desk

THREADS = {"finished", "approval", "unknown", "question", "timer", "unstarted"}


def clerk(request):
    calls = {"Refund.": Call("refund", {"cents": 90}), "Ship.": Call("ship", {"order": 7})}
    return calls.get(request.last.text, f"Heard: {request.last.text}")


def environment_of(released):
    """Puts the code of 0.1 ahead of what is installed."""
    return {"PYTHONPATH": f"{released / 'services'}{os.pathsep}{released / 'contracts'}"}


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with ScriptedProvider(clerk) as provider:
        environment = environment_of(released) | provider.env
        environment |= {"PATH": os.environ["PATH"], "HANDLOOM_DATA": "data", "LEDGER": "ledger"}
        subprocess.run([sys.executable, desk.__file__], cwd=folder, env=environment, check=True)
    with (folder / "approval.jsonl").open() as export:
        assert json.loads(export.readline())["format"] == 1
    assert (folder / "ledger").read_text() == "ship 7\n"
    return folder


@pytest.fixture
def ledger(provider, monkeypatch, tmp_path):
    provider.script = clerk
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
    return tmp_path / "ledger"


async def asked(client, thread):
    [request] = await until(lambda: client.requests(thread))
    return request


async def finish(client, ledger):
    async with handloom.serve(*desk.TEAMS), projecting(client.bus):
        approval = await asked(client, "approval")
        assert (approval.kind, approval.arguments) == ("approval", {"cents": 90})
        started = await client.approve("approval", approval.id)
        assert (await client.result("approval", started.run_id)).output == "Heard: Refunded 90."
        assert (await client.result("approval", "queued")).output == "Heard: Thanks."

        unknown = await asked(client, "unknown")
        assert unknown.kind == "outcome_unknown"
        await client.resolve("unknown", unknown.id, "It left.")
        assert (await client.result("unknown")).output == "Heard: It left."

        await client.resolve("question", (await asked(client, "question")).id, "fine")
        assert (await client.result("question")).output == "420000 characters, and fine"

        assert (await client.result("unstarted")).output == "Heard: Anyone?"
        again = await client.run("clerk", "Again.", thread_id="finished")
        assert again.output == "Heard: Again."
        sent = [message.text for message in (await client.prompt("finished")).messages]
        assert sent == ["Hello.", "Heard: Hello.", "Again."]

        late = await client.result("timer", wait=True)
        assert (late.status, late.stop_reason) == ("failed", "rejected")
        assert "timeout" in late.detail

        listed = {thread.thread_id: thread.status for thread in (await client.threads()).items}
        assert listed == dict.fromkeys(THREADS, "completed") | {"timer": "failed"}
        assert await client.parked() == []
    assert ledger.read_text() == "refund 90\n"


async def test_a_data_folder(stored, ledger, monkeypatch):
    monkeypatch.setenv("HANDLOOM_DATA", str(stored / "data"))
    async with handloom.connect() as client:
        await finish(client, ledger)


async def test_a_backup(stored, ledger, client):
    await client.restore(stored / "tenant.backup")
    await finish(client, ledger)


async def test_exports(stored, ledger, client):
    for thread in THREADS:
        await client.import_thread(stored / f"{thread}.jsonl")
    await finish(client, ledger)


async def test_an_old_worker_parks_a_new_event_and_loses_nothing(
    released, ledger, client, processes
):
    async with handloom.serve(*desk.TEAMS):
        waiting = await client.run("review", "Check.", thread_id="t")
    await client.resolve("t", waiting.requests[0].id, "fine")
    old = await processes.serve(desk.__file__, HANDLOOM_APP="clerk", **environment_of(released))
    [note, *_] = await until(client.parked)
    assert "of format 2" in note.reason
    old.terminate()
    await until(lambda: old.poll() is not None)
    async with handloom.serve(*desk.TEAMS):
        assert (await client.result("t")).output == "420000 characters, and fine"


async def test_an_export_replays(stored):
    await replay_async(stored / "unknown.jsonl", desk.TEAMS[0])
    await replay_async(stored / "question.jsonl", desk.TEAMS[1])
