from datetime import UTC, datetime, timedelta

from handloom.client.history.exports import read_export
from handloom.core.decide import decide
from handloom.core.fold import fold
from handloom_contracts.events import decode
from handloom_contracts.facts import FACTS
from tests.history.common import LOGS, sample_teams

TOMBSTONE = decode((LOGS / "tombstone.json").read_bytes())
ENDINGS = {
    "abandoned": ("cancelled", "cancelled"),
    "cancelled": ("cancelled", "cancelled"),
    "over-budget": ("failed", "budget_tool_calls"),
}


def test_they_fold_and_cover_every_type_of_event():
    types = {TOMBSTONE.data.type}
    for path in LOGS.glob("*.jsonl"):
        events = read_export(path).events
        types |= {event.data.type for event in events}
        assert bool(fold(events).run) == path.stem.startswith("waiting"), path.stem
        assert not decide(fold(events)), path.stem
    assert fold([TOMBSTONE]).erased
    assert types == FACTS.keys() - {"restored"}


async def test_finished_runs_import_with_their_results(client):
    results = {}
    for path in LOGS.glob("*.jsonl"):
        if not path.stem.startswith("waiting"):
            results[path.stem] = await client.result((await client.import_thread(path)).thread_id)
    ended = {name: (r.status, r.stop_reason) for name, r in results.items()}
    assert {name: end for name, end in ended.items() if end[0] != "completed"} == ENDINGS
    assert results["swarm"].output == "Refunded."
    assert results["graph"].state == results["fork"].state == {"total": 11}


async def test_waiting_runs_finish(client, serve, provider):
    provider.script = {"clerk": lambda request: request.last.text, "talker": ["At last."]}
    for path in LOGS.glob("waiting-*.jsonl"):
        await client.import_thread(path)
    await serve(*sample_teams().TEAMS, app="samples")

    [request] = await client.requests("waiting-approval")
    assert request.expires > datetime.now(UTC) + timedelta(minutes=50)
    await client.approve("waiting-approval", request.id)
    for thread, answer in (("waiting-outcome", "Shipped."), ("waiting-question", "Ada.")):
        [request] = await client.requests(thread)
        await client.resolve(thread, request.id, answer)

    threads = [path.stem for path in LOGS.glob("waiting-*.jsonl")]
    assert {thread: (await client.result(thread)).output for thread in threads} == {
        "waiting-approval": "Refunded order 7.",
        "waiting-outcome": "Shipped.",
        "waiting-question": "Ada.",
        "waiting-timer": "At last.",
        "waiting-worker": "Survived.",
    }
    assert len((await client.snapshot("waiting-worker")).messages) == 4
