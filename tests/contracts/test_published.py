import json
import re
import subprocess
import sys

import jsonschema_rs
import pytest
import yaml

from handloom import Agent, tool
from handloom.projector import projecting
from handloom.testing import Call, Hold, Say
from handloom_contracts.facts import FACTS
from tests.contracts.published import CONTRACTS, invalid_events, is_event, validator

EVENT = {
    "specversion": "1.0",
    "id": "1",
    "source": "/test",
    "type": "handloom.checked",
    "time": "2026-01-01T00:00:00Z",
    "format": 1,
    "thread": "t",
    "position": 1,
    "data": {"met": True},
}


def generated(folder):
    files = [folder / "asyncapi.yaml", *(folder / "schemas").iterdir()]
    return {file.name: file.read_text() for file in files}


def test_the_published_files_are_fresh(tmp_path):
    subprocess.run([sys.executable, CONTRACTS / "generate.py", tmp_path], check=True)
    fresh, published = generated(tmp_path), generated(CONTRACTS)
    stale = [name for name in fresh | published if fresh.get(name) != published.get(name)]
    assert not stale, "Run `make contracts`."


def test_every_reference_in_the_asyncapi_file_resolves():
    text = (CONTRACTS / "asyncapi.yaml").read_text()
    documents = {"": yaml.safe_load(text)}
    for file in (CONTRACTS / "schemas").iterdir():
        documents[f"./schemas/{file.name}"] = schema = json.loads(file.read_text())
        jsonschema_rs.meta.validate(schema)
    references = re.findall(r"\$ref: '?([^#]*)#/([^'\s]+)", text)
    assert len(references) > 3 * len(FACTS)
    for file, path in references:
        target = documents[file]
        for key in path.split("/"):
            target = target[key]


def test_the_manual_lists_every_event_type():
    page = (CONTRACTS.parent / "docs/reference/events.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \|", page, re.MULTILINE)
    assert dict(rows) == {name: fact.__name__ for name, fact in FACTS.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"type": "handloom.unheard_of"},
        {"data": {}},
        {"data": {"met": "yes"}},
        {"position": 0},
        {"format": 3},
        {"time": "noon"},
        {"specversion": None},
    ],
)
def test_the_event_schema_refuses(change):
    assert is_event(json.dumps(EVENT | {"added": "later"}))
    assert not is_event(json.dumps(EVENT | change))


@pytest.mark.malformed_events
async def test_the_check_of_stored_events_finds_a_bad_one(client, nats_url, tenant):
    subject = client.bus.subjects.event("t", "checked", "_", "_")
    await client.bus.js.publish(subject, json.dumps(EVENT).encode())
    assert not await invalid_events(nats_url, tenant.__eq__)
    await client.bus.js.publish(subject, json.dumps(EVENT | {"data": {}}).encode())
    assert list(await invalid_events(nats_url, tenant.__eq__)) == [tenant]


async def test_starts_replies_and_deltas_fit_their_schemas(serve, client, provider):
    provider.script = {"clerk": [Say("Hello there.", hold=(hold := Hold(after=1)))]}
    await serve(Agent("clerk", "gpt-6-luna"))
    nats, subjects = client.bus.nats, client.bus.subjects
    deltas = await nats.subscribe(subjects.deltas("t"))
    good = {"team": "clerk", "task": "Hi.", "thread_id": "t", "budget": {"tokens": 100_000}}
    for request, fits in ((good, True), ({"team": "clerk"}, False), (good | {"x": 1}, False)):
        message = await nats.request(subjects.under("start"), json.dumps(request).encode(), 30)
        reply = json.loads(message.data)
        validator("start-reply").validate(reply)
        assert validator("start-request").is_valid(request) == fits == ("run_id" in reply)
    validator("delta").validate(json.loads((await deltas.next_msg(60)).data))
    hold.release()


async def test_queries_and_their_pages_fit_their_schemas(run, client, provider):
    @tool(approval=True)
    def refund() -> str:
        """Gives the money back."""
        return "Refunded."

    provider.script = {"clerk": [Call("refund", {})]}
    thread = (await run(Agent("clerk", "gpt-6-luna", tools=[refund]))).thread_id
    bus, queries = client.bus, {"threads": {}, "runs": {"thread_id": thread}, "inbox": {"limit": 5}}
    async with projecting(bus):
        for name, query in queries.items():
            validator("query").validate(query)
            subject = bus.subjects.under("query", name)
            page = json.loads(
                (await bus.nats.request(subject, json.dumps(query).encode(), 30)).data
            )
            schema = json.loads((CONTRACTS / "schemas/query-reply.json").read_text())
            schema["anyOf"] = [{"$ref": f"#/definitions/{name.title()}Page"}]
            jsonschema_rs.validate(schema, page)
            [item] = page["items"]
    assert is_event(json.dumps(item))
    assert not validator("query").is_valid({"limit": 0})
