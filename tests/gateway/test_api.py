import asyncio
import json

from handloom import Agent, Human, RoundRobin, Supervisor
from handloom.projector import projecting
from handloom.testing import Call, Fail, Hold, Say
from tests.gateway.hosting import finish, run_path, start, thread_path
from tests.gateway.teams import cashier, echo
from tests.support.waiting import until

ODD_IDS = ["a/b", "a%2Fb", "x/events", ".", "..", "=..", "../inbox", "a.b *>", "?#&+", "日本\n語"]


async def test_ids_may_hold_any_text(http, serve):
    await serve(echo)
    for name in ODD_IDS:
        result = await finish(http, "echo", name, thread_id=name, request_id=f"{name}/r")
        assert (result["thread_id"], result["output"]) == (name, name)
        thread = (await http.get(thread_path(name))).json()
        assert [message["text"] for message in thread["messages"]] == [name, name]


async def test_lists_filters_and_pages_threads(http, serve, client):
    await serve(echo, Human("person"))
    assert "handloom projector" in (await http.get("/threads")).json()["error"]["message"]
    for number in range(3):
        await finish(http, "echo", f"Task {number}", thread_id=f"t{number}")
    await finish(http, "person", "Your name?", thread_id="asks")

    async def listed(**query):
        page = (await http.get("/threads", params=query)).json()
        return [thread["thread_id"] for thread in page["items"]], page["cursor"]

    async with projecting(client.bus):
        first, cursor = await listed(limit=3)
        assert (first, await listed(cursor=cursor)) == (["asks", "t2", "t1"], (["t0"], None))
        assert await listed(status="waiting") == await listed(team="person") == (["asks"], None)
        assert await listed(search="task 1") == (["t1"], None)
        assert [run["status"] for run in (await http.get("/threads/t0/runs")).json()] == [
            "completed"
        ]
        [request] = (await http.get("/inbox")).json()["items"]

    assert [wait["kind"] for wait in (await http.get("/threads/asks/why")).json()] == ["question"]
    answer = f"/threads/asks/requests/{request['id']}/resolve"
    run = (await http.post(answer, json={"answer": "Ada"})).json()
    assert (await http.get(run_path(run))).json()["output"] == "Ada"
    assert (await http.post(answer, json={"answer": "Bo"})).status_code == 409


async def test_pages_events_and_joins_the_callers_trace(http, serve):
    await serve(RoundRobin("ring", [echo], max_turns=5, max_repeats=None))
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    body = {"team": "ring", "task": "Go.", "thread_id": "t"}
    run = (await http.post("/runs", json=body, headers={"traceparent": traceparent})).json()
    await http.get(run_path(run))

    events = []
    while page := (await http.get(f"/threads/t/events?after={len(events)}&limit=3")).json():
        assert len(page) <= 3
        events += page
    assert [event["position"] for event in events] == list(range(1, 9))
    assert {event["traceparent"].split("-")[1] for event in events} == {"a" * 32}
    assert len((await http.get("/threads/t?position=3")).json()["messages"]) == 2


async def test_approves_with_edits_and_rejects(http, serve, provider):
    refund = Call("refund", {"amount": 500})
    provider.script = {"cashier": [refund, refund, "Done."]}
    await serve(cashier(paid := []))
    run = await start(http, "cashier", thread_id="t")
    for verb, body in (("approve", {"arguments": {"amount": 5}}), ("reject", {"reason": "Twice."})):
        [request] = (await http.get(run_path(run))).json()["requests"]
        await http.post(f"/threads/t/requests/{request['id']}/{verb}", json=body | {"by": "ada"})

    assert (await http.get(run_path(run))).json()["output"] == "Done."
    assert paid == [5]
    assert provider.requests[-1].results[-1].endswith("Rejected by gateway. Twice.")


async def test_stops_cancels_and_retries(http, serve, provider):
    holds = {"stop": Hold(), "cancel": Hold()}
    provider.script = {
        "talker": [*(Say("Hi.", hold=h) for h in holds.values()), Fail(401), "Back."]
    }
    await serve(RoundRobin("ring", [Agent("talker", "gpt-6-luna")], max_turns=3))
    for verb, status in (("stop", "completed"), ("cancel", "cancelled")):
        run = await start(http, "ring", thread_id=verb)
        await until(holds[verb].reached.is_set)
        assert (await http.post(f"/threads/{verb}/{verb}")).json() == run
        holds[verb].release()
        assert (await http.get(run_path(run))).json()["status"] == status

    assert (await finish(http, "ring", thread_id="t", limits={"ring": 1}))["status"] == "failed"
    run = (await http.post("/threads/t/retry")).json()
    assert (await http.get(run_path(run))).json()["output"] == "Back."


async def test_forks_exports_and_erases(http, serve):
    await serve(echo)
    run = await finish(http, "echo", "Hello.", thread_id="t")
    forked = await http.post("/threads/t/fork", json={"position": 1, "new_thread_id": "f"})
    assert forked.json() == {"thread_id": "f", "source": "t", "position": 1}
    assert (await http.get(f"/threads/f/runs/{run['run_id']}")).json()["output"] == "Hello."

    lines = (await http.get("/threads/t/export")).text.splitlines()
    assert "handloom.run_ended" in [json.loads(line).get("type") for line in lines]
    assert (await http.delete("/threads/t")).json()["forks"] == ["f"]
    assert (await http.get("/threads/t")).status_code == 404


async def test_describes_teams_and_agents(http, serve, provider):
    ring = RoundRobin("ring", [echo], description="Repeats.")
    await serve(Supervisor("boss", "gpt-6-luna", [ring]))
    [deployed] = (await http.get("/teams")).json()
    team = deployed["team"]
    assert [(box["name"], box["pattern"]) for box in team["members"]] == [
        ("boss:chooser", None),
        ("ring", "round_robin"),
    ]
    assert {"source": "boss:chooser", "target": "ring", "label": "route"} in team["links"]
    agents = (await http.get("/agents")).json()
    assert {agent["name"]: agent["replicas"] for agent in agents} == {"boss:chooser": 1, "echo": 1}


async def test_bad_input_is_refused_with_its_cause_and_stores_nothing(http, serve, client):
    await serve(echo)
    nested = "[" * 199 + "]" * 199
    cases = [
        ('{"team": "nobody", "task": "x"}', 404, "deployed: echo"),
        ('{"team": "echo", "task": " "}', 400, "The task is empty"),
        ('{"team": "echo", "task": "x", "thread": "t"}', 400, "body.thread"),
        ('{"team": "echo", "task": "x", "thread_id": ""}', 400, "1 to 256 bytes"),
        ('{"team": "echo", "task": "\\ud800"}', 400, "not valid JSON"),
        ('{"team": "\\ud800", "task": "x"}', 400, "not valid JSON"),
        ('{"team": "echo", "task": [NaN]}', 400, "JSON"),
        (f'{{"team": "echo", "task": {nested}}}', 400, "nested"),
        ('{"team": ', 400, "JSON"),
    ]
    for body, status, cause in cases:
        response = await http.post(
            "/runs", content=body, headers={"Content-Type": "application/json"}
        )
        assert response.status_code == status, body
        assert cause in response.json()["error"]["message"], body
    assert "Content-Type" in (await http.post("/runs", content="{}")).text
    assert (await http.get("/threads/%ff")).status_code == 400
    for path in ("", "/events", "/stream", "/export", "/runs/r", "/runs/r/stream"):
        assert (await http.get(f"/threads/missing{path}")).status_code == 404
    assert await client.bus.log.tail(None) == 0


async def test_a_caller_who_hangs_up_leaves_no_subscription(http, serve, client):
    await serve(Human("person"))
    run = await finish(http, "person")
    subscriptions = client.bus.nats._subs
    idle = len(subscriptions)
    for path in (f"{run_path(run)}?wait=true", f"{thread_path(run['thread_id'])}/stream"):
        waiting = asyncio.create_task(http.get(path))
        await until(lambda: len(subscriptions) == idle + 2)
        waiting.cancel()
        await until(lambda: len(subscriptions) == idle)
