"""What the options of `retry`, `fork` and `import_thread` put in the log."""

import io

import pytest

import handloom
from handloom import RoundRobin, TextMention, UsageError, node
from handloom_contracts.facts import Forked
from tests.gateway.hosting import gateway, http
from tests.history.common import exported
from tests.support.waiting import events_of

__all__ = ["gateway", "http"]


@node
def count(ctx):
    return "DONE" if len(ctx.messages) == 4 else f"Turn {len(ctx.messages)}."


async def asks_first(client, thread_id):
    return (await events_of(client, thread_id, Forked))[-1].data.ask_first


async def test_a_fork_asks_first_unless_told_otherwise(client, http, run):
    await run(count, thread_id="t")
    for name, options in {"asks": {}, "acts": {"effects": True}}.items():
        await http.post("/threads/t/fork", json={"new_thread_id": name, **options})
    assert [await asks_first(client, name) for name in ("asks", "acts")] == [True, False]


@pytest.mark.parametrize(
    ("source", "target", "effects", "asks"),
    [
        ("t", None, False, False),
        ("t", "new", False, True),
        ("t", "new", True, False),
        ("fork", None, False, True),
        ("fork", None, True, False),
    ],
)
async def test_an_import_is_a_move_or_a_fork(client, run, tenant, source, target, effects, asks):
    await run(count, thread_id="t")
    await client.fork("t", new_thread_id="fork")
    file = io.BytesIO(b"".join(await exported(client, source)))
    async with handloom.connect(tenant=f"{tenant}-new") as new:
        copy = await new.import_thread(file, target, effects=effects)
        assert await asks_first(new, copy.thread_id) == asks


async def test_a_retry_raises_a_limit(client, http, run):
    team = RoundRobin("ring", [count], stop=TextMention("DONE"), max_turns=2)
    assert (await run(team, thread_id="t")).status == "incomplete"
    with pytest.raises(UsageError, match="'rnig' has no turn limit"):
        await client.retry("t", limits={"rnig": 9})
    with pytest.raises(UsageError, match="max_steps"):
        await client.retry("t", max_steps=0)
    assert (await http.post("/threads/t/retry", json={"limits": {"ring": 9}})).status_code == 200
    assert (await client.result("t")).status == "completed"
