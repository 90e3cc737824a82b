"""The commands, as real processes."""

import asyncio
import json
from contextlib import suppress

import pytest
from nats.errors import NoRespondersError

import handloom
from handloom.projector import hosting
from handloom.projector.reader import Reader
from handloom.settings import Settings
from handloom.telemetry import Telemetry
from tests.projector.logs import everything, finished
from tests.support.relay import Relay
from tests.support.waiting import until


async def ready(*started, times=1):
    await until(lambda: all(p.log.read_text().count("Projecting") == times for p in started))


async def test_replicas_answer_through_a_kill_and_a_rebuild(client, processes, tmp_path):
    for number in range(10):
        await finished(client.bus, f"a{number}")
    one, two = (processes.start("projector", HANDLOOM_DATA=str(tmp_path / n)) for n in "12")
    await ready(one, two)
    for number in range(10):
        await finished(client.bus, f"b{number}")
        assert (await client.threads(limit=1)).items[0].thread_id == f"b{number}"
    one.kill()
    one.wait()
    await finished(client.bus, "c")
    before = await everything(client)
    assert len(before[0]) == 21

    one = processes.start("projector", HANDLOOM_DATA=str(tmp_path / "1"))
    await ready(one)
    two.terminate()
    assert two.wait() == 0
    assert await everything(client) == before

    assert processes.run("rebuild").stdout == "Rebuilt from the log.\n"
    await ready(one, times=2)
    assert await everything(client) == before


async def test_no_query_is_left_unanswered_as_a_rebuild_begins(client, projector):
    subject = client.bus.subjects.under("query", "threads")

    async def keep_asking():
        for _ in range(20):
            with suppress(NoRespondersError):
                await client.bus.nats.request(subject, timeout=30)  # A dropped one times out.

    for _ in range(5):
        await until(lambda: projector.ready)
        projector.start_over()
        await asyncio.gather(*(keep_asking() for _ in range(4)))


async def test_sits_out_an_outage(client, nats_url):
    async with Relay(nats_url) as relay, hosting(Settings.read(nats_url=relay.url)) as projector:
        relay.cut()
        await until(lambda: not projector.ready)
        await finished(client.bus, "meanwhile")
        relay.mend()
        await until(lambda: projector.ready)
        assert [t.thread_id for t in (await client.threads()).items] == ["meanwhile"]


async def test_reports_its_lag(client, tenant, monkeypatch):
    gauges, readings, after = {}, [], Reader.after

    def watched(feed, mark):
        readings.extend(gauges["handloom.projector.lag"]())
        return after(feed, mark)

    monkeypatch.setattr(Telemetry, "gauge", lambda _, name, *rest: gauges.update({name: rest[-1]}))
    monkeypatch.setattr(Reader, "after", watched)
    script = await finished(client.bus, "t")
    async with hosting(Settings.read()) as projector:
        assert readings[0] == (len(script.events), {"handloom.tenant": tenant})
        assert projector.lag == 0


async def test_a_data_folder_that_cannot_be_written_is_named(tenant, tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(handloom.UsageError, match="HANDLOOM_DATA"):
        async with hosting(Settings.read(data=file)):
            pass


async def test_on_the_local_server_the_commands_need_no_projector(processes):
    async with handloom.connect() as client:
        await finished(client.bus, "first")
        await finished(client.bus, "second", "\x1b[2J [bold]Hello", team="desk")

        shown = processes.run("threads", "--limit=1")
        head, row = shown.stdout.splitlines()
        assert head.split() == ["THREAD", "STATUS", "TEAM", "UPDATED", "COST", "TITLE"]
        assert row.split()[:3] == ["second", "completed", "desk"]
        assert row.endswith(r"\x1b[2J [bold]Hello")

        assert processes.run("rebuild").returncode == 0
        cursor = shown.stderr.split()[-1]
        page = json.loads(processes.run("threads", "--json", f"--cursor={cursor}").stdout)
        assert ([t["thread_id"] for t in page["items"]], page["cursor"]) == (["first"], None)
