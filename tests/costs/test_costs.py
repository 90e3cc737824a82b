"""Costs equal the log's own, however they are grouped."""

import asyncio
import csv
import io
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from handloom import Agent, Model, Price, RoundRobin, Usage, UsageError
from handloom.client.costs import as_csv
from handloom.projector import answers, projecting, rebuild
from handloom_contracts import facts
from tests.gateway.hosting import caller, hosted, token_for
from tests.history.common import position_of
from tests.support.waiting import events_of

PRICED = Model("gpt-6-luna", price=Price(input=1, output=3))
FORMULA = '=HYPERLINK("x")\x1b[2J'
THREADS = {"a": ("alice", "pro"), "b": (FORMULA, "free"), "c": (None, None), "d": ("alice", "free")}


@pytest.fixture
async def spent(run, client, provider):
    provider.script = lambda request: f"Reply {len(provider.requests)}."
    local = Model("home-made", base_url=f"{provider.url}/v1")
    team = RoundRobin("desk", [Agent("ann", PRICED), Agent("bob", local)], max_turns=3)
    for thread, (user, plan) in THREADS.items():
        await run(team, thread_id=thread, user=user, labels={"plan": plan} if plan else {})
    async with projecting(client.bus):
        yield


async def in_the_log(client, threads, key):
    sums = defaultdict(Usage)
    for thread in threads:
        for event in await events_of(client, thread, facts.Metered):
            if event.data.usage and not event.origin:
                sums[key(event)] += event.data.usage
    return {keys: rounded(usage) for keys, usage in sums.items()}


def rounded(usage):
    return dict(usage) | {"cost": round(usage.cost, 9)}


async def reported(client, by, **options):
    return {row.keys: rounded(row.usage) for row in (await client.costs(by, **options)).rows}


GROUPINGS = {
    "": lambda e: (),
    "user": lambda e: (e.user or "",),
    "team,agent,model": lambda e: ("desk", e.agent, e.model),
    "release,day": lambda e: (e.release, f"{e.time:%F}"),
    "plan": lambda e: (e.labels.get("plan", ""),),
    "user,label:plan,day": lambda e: (e.user or "", e.labels.get("plan", ""), f"{e.time:%F}"),
}


async def test_they_equal_the_log_through_forks_erasure_and_a_rebuild(spent, client, monkeypatch):
    async def check(*threads):
        for by, key in GROUPINGS.items():
            assert await reported(client, by) == await in_the_log(client, threads, key), by

    monkeypatch.setattr(answers, "_PAGE_BYTES", 300)
    await check(*THREADS)
    await client.fork("a", None, "whole")
    await client.fork("a", await position_of(client, "a", facts.ModelStarted), "mid-call")
    await client.result("mid-call")
    await check(*THREADS, "whole", "mid-call")
    await client.erase("b")
    await check("a", "c", "d", "whole", "mid-call")
    await rebuild(client.bus)
    await check("a", "c", "d", "whole", "mid-call")


async def test_days_bound_them_and_a_bad_grouping_is_refused(spent, client):
    today = datetime.now(UTC).date()
    week = {"since": today - timedelta(days=1), "until": today + timedelta(days=1)}
    assert (await client.costs("user", **week)).total.model_calls == 12
    assert await reported(client, "user", since=week["until"]) == {}
    assert await reported(client, "", until=today - timedelta(days=2)) == {}
    with pytest.raises(UsageError, match="Correct the query"):
        await client.costs("label:")


async def test_csv_keeps_text_as_text_and_only_staff_get_it(spent, client):
    async with hosted(client) as url:
        async with caller(url, token_for("viewer", "viewer")) as http:
            table = await http.get("/costs", params={"by": "user", "format": "csv"})
            data = (await http.get("/costs", params={"by": "agent"})).json()
        async with caller(url, token_for("alice")) as http:
            assert (await http.get("/costs")).status_code == 403
    assert table.text == as_csv(await client.costs("user"))
    users = {row["user"] for row in csv.DictReader(io.StringIO(table.text))}
    assert users == {"alice", "", '\'=HYPERLINK("x")\\x1b[2J'}
    assert [(*r["keys"], r["usage"]["unpriced_calls"]) for r in data["rows"]] == [
        ("ann", 0),
        ("bob", 4),
    ]


@pytest.mark.slow
async def test_the_command_shows_unpriced_calls_as_such(spent, processes):
    shown = await asyncio.to_thread(processes.run, "costs", "--by", "agent")
    _, ann, bob, total = shown.stdout.splitlines()
    assert ("$" in ann, bob.split()[-1], total.endswith("+ 4 unpriced")) == (True, "unpriced", True)
    as_json = await asyncio.to_thread(processes.run, "costs", "--json")
    assert json.loads(as_json.stdout)["rows"][0]["keys"] == ["desk"]
