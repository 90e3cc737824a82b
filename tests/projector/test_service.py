"""The commands, as real processes."""

import json

import handloom
from handloom.projector import hosting
from handloom.settings import Settings
from handloom.telemetry import Telemetry
from tests.projector.logs import everything, finished
from tests.support.relay import Relay
from tests.support.waiting import until


async def ready(*started):
    await until(lambda: all("Projecting" in process.log.read_text() for process in started))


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
    assert processes.run("rebuild").stdout == "Rebuilt from the log.\n"
    assert "a rebuild was asked for" in two.log.read_text()
    assert await everything(client) == before

    await ready(one)
    two.terminate()
    assert two.wait() == 0
    assert await everything(client) == before


async def test_sits_out_an_outage_and_reports_its_lag(client, nats_url, monkeypatch):
    gauges = {}
    monkeypatch.setattr(Telemetry, "gauge", lambda _, name, *rest: gauges.update({name: rest[-1]}))
    async with Relay(nats_url) as relay, hosting(Settings.read(nats_url=relay.url)) as projector:
        relay.cut()
        await until(lambda: not projector.ready)
        await finished(client.bus, "meanwhile")
        # It learns of the four events, and loses the connection as it reads them.
        relay.cut_at_reply = b"Nats-Sequence"
        relay.mend()
        [(_, labels)] = gauges["handloom.projector.lag"]()
        await until(lambda: list(gauges["handloom.projector.lag"]()) == [(4, labels)])
        await until(lambda: projector.ready and not projector.lag)
        assert [t.thread_id for t in (await client.threads()).items] == ["meanwhile"]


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
