import json
import runpy
from datetime import UTC, datetime, timedelta

import pytest

from handloom.client.history.exports import read_export
from handloom.core.decide import decide
from handloom.core.fold import fold
from handloom_contracts.events import decode
from handloom_contracts.facts import FACTS
from tests.history.common import FORMATS, LATEST, LOGS, SAMPLES, sample_teams
from tests.support.waiting import until

each_format = pytest.mark.parametrize("logs", FORMATS, ids=lambda folder: folder.name)
CREDITED = "Credited order 7."
ENDINGS = {
    "abandoned": ("cancelled", "cancelled"),
    "cancelled": ("cancelled", "cancelled"),
    "over-budget": ("failed", "budget_tool_calls"),
}


def test_they_fold_and_cover_every_type_of_event():
    tombstones = [decode((logs / "tombstone.json").read_bytes()) for logs in FORMATS]
    types = {tombstone.data.type for tombstone in tombstones}
    for path in SAMPLES.glob("*/*.jsonl"):
        events = read_export(path).events
        types |= {event.data.type for event in events}
        assert bool(fold(events).run) == path.stem.startswith("waiting"), path.stem
        assert not decide(fold(events)), path.stem
    assert all(fold([tombstone]).erased for tombstone in tombstones)
    assert types == FACTS.keys()


@each_format
async def test_finished_runs_import_with_their_results(client, logs):
    results = {}
    for path in logs.glob("*.jsonl"):
        if not path.stem.startswith("waiting"):
            results[path.stem] = await client.result((await client.import_thread(path)).thread_id)
    ended = {name: (r.status, r.stop_reason) for name, r in results.items()}
    added = {"incomplete": ("incomplete", "max_turns")} if logs == LATEST else {}
    assert {name: end for name, end in ended.items() if end[0] != "completed"} == ENDINGS | added
    assert results["swarm"].output == "Refunded."
    assert results["graph"].state == results["fork"].state == {"total": 11}


@each_format
async def test_waiting_runs_finish(client, serve, provider, logs):
    provider.script = {"clerk": lambda request: request.last.text, "talker": ["At last."]}
    threads = [path.stem for path in LOGS.glob("waiting-*.jsonl")]
    for thread in threads:
        await client.import_thread(logs / f"{thread}.jsonl")
    await serve(*sample_teams().TEAMS, app="samples")

    [request] = await client.requests("waiting-approval")
    assert request.expires > datetime.now(UTC) + timedelta(minutes=50)
    await client.approve("waiting-approval", request.id)
    for thread, answer in (("waiting-outcome", "Shipped."), ("waiting-question", "Ada.")):
        [request] = await client.requests(thread)
        await client.resolve(thread, request.id, answer)

    assert {thread: (await client.result(thread)).output for thread in threads} == {
        "waiting-approval": "Refunded order 7.",
        "waiting-outcome": "Shipped.",
        "waiting-question": "Ada.",
        "waiting-timer": "At last.",
        "waiting-worker": "Survived.",
    }
    assert len((await client.snapshot("waiting-worker")).messages) == 4


async def test_format_2s_own_waiting_runs_finish(client, serve, provider):
    provider.script = lambda request: request.results[-1]
    for name in ("waiting-signal", "waiting-restored", "pending"):
        await client.import_thread(LATEST / f"{name}.jsonl")
    await serve(*sample_teams().TEAMS, app="samples")

    await client.signal("waiting-signal", "delivered", "At the door.")
    assert (await client.result("waiting-signal")).output == "At the door."
    for thread, output in (("waiting-restored", "Order 7: one lamp, "), ("pending", CREDITED)):
        [request] = await client.requests(thread)
        await client.approve(thread, request.id)
        await until(lambda: has_said(client, thread, output))  # noqa: B023


async def has_said(client, thread_id, text):
    return (await client.snapshot(thread_id)).messages[-1].text == text


async def test_stored_prompts_read_as_they_were_sent(client):
    digests_of = runpy.run_path(str(SAMPLES / "record.py"))["prompt_digests"]
    recorded = json.loads((LATEST / "prompts.json").read_text())
    assert recorded.keys() == {path.stem for path in LATEST.glob("*.jsonl")}
    for thread, digests in recorded.items():
        await client.import_thread(LATEST / f"{thread}.jsonl")
        assert await digests_of(client, thread) == digests, thread
