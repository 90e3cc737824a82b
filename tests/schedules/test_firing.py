import asyncio
import json
from datetime import timedelta

import pytest

import handloom
from handloom import Budget, Graph, NotFoundError, Schedule, Sleep, UsageError, Wait, node
from handloom.bus.schedules import ScheduleStore
from handloom.client.schedules import new_tick
from handloom.teams.app import App
from handloom.worker.scheduler import Scheduler
from tests.gateway.hosting import READ_TOKEN, caller, hosted
from tests.support.waiting import until

HOUR = timedelta(hours=1)
YEARLY = "0 0 1 1 *"


def recording(ticks):
    return node(name="job")(lambda ctx: ticks.append(ctx.config["scheduled_for"]))


def just_past_a_tick(desk):
    desk.advance(desk.client.schedules()[0].next - desk.now + timedelta(minutes=5))


def test_each_tick_has_a_run_and_none_fires_unless_time_is_advanced(harness):
    job = recording(ticks := [])
    desk = harness(job, schedules=[Schedule(job, "0 * * * *", task="Go.")])
    just_past_a_tick(desk)
    desk.advance(4 * HOUR)
    assert (len(ticks), ticks) == (5, sorted(set(ticks)))

    assert desk.client.pause_schedule("job").next is None
    desk.advance(3 * HOUR)
    desk.client.result(desk.client.run_schedule("job").thread_id)
    desk.client.resume_schedule("job")
    desk.advance(HOUR)
    assert len(ticks) == 7


@pytest.mark.parametrize(
    ("overlap", "runs", "skipped"), [("skip", 2, 2), ("wait", 3, 0), ("allow", 4, 0)]
)
def test_a_tick_that_finds_the_last_run_open(harness, overlap, runs, skipped):
    job, nap = recording(ticks := []), Sleep("nap", timedelta(minutes=80))
    team = Graph("slow", [job, nap]).edge(job, nap)
    desk = harness(team, schedules=[Schedule(team, "0 * * * *", task="Go.", overlap=overlap)])
    just_past_a_tick(desk)
    desk.advance(3 * HOUR)
    assert (len(ticks), desk.client.schedules()[0].skipped) == (runs, skipped)


def test_advancing_reaches_a_deadline_past_a_step_that_hangs(harness):
    @node
    async def hang(ctx):
        await asyncio.Event().wait()

    desk = harness(Graph("team", [hang], budget=Budget(seconds=3600)))
    thread = desk.client.start("team", "Go.").thread_id
    desk.advance(HOUR + timedelta(minutes=1), patience=1)
    assert desk.client.result(thread).stop_reason == "deadline"
    with pytest.raises(UsageError, match="from 0 up"):
        desk.advance(-1)


def test_what_is_left_of_a_wait_passes_in_real_time(harness):
    first, second = Sleep("first", HOUR), Wait("never", timeout=0.1)
    desk = harness(Graph("team", [first, second]).edge(first, second))
    thread = desk.run("Go.").thread_id
    desk.advance(3599.5)
    assert desk.client.result(thread, wait=True).stop_reason == "wait_timeout"


async def test_a_tick_whose_replica_died_after_claiming_it_has_one_run(serve, client):
    job = recording(ticks := [])
    app = App("job", [], [Schedule(job, YEARLY, task="Go.")])
    await serve(job, schedules=app.schedules)
    [state] = await (store := ScheduleStore(client.bus)).all()
    tick = new_tick(state, client.bus.clock.now())
    await store.update(state, last=tick, starting=True)
    replicas = [Scheduler(client.engine, app, state.release) for _ in range(3)]
    await asyncio.gather(*(replica.look() for replica in replicas))
    await client.result(tick.thread_id)
    assert ticks == [tick.time.isoformat()]


async def test_schedules_follow_the_code_and_stay_paused_through_a_rollback(client, tmp_path):
    job = recording([])

    async def deployed(*schedules):
        async with handloom.serve(job, schedules=schedules):
            return [(each.task, each.paused) for each in await client.schedules()]

    assert await deployed(Schedule(job, YEARLY, task="Old.")) == [("Old.", False)]
    await client.pause_schedule("job")
    assert await deployed() == []
    with pytest.raises(NotFoundError):
        await client.run_schedule("job")
    assert await deployed(Schedule(job, YEARLY, task="New.")) == [("New.", True)]

    await client.backup(tmp_path / "backup")
    async with handloom.connect(tenant=f"{client.settings.tenant}b") as restored:
        await restored.restore(tmp_path / "backup")
        assert [(each.task, each.paused) for each in await restored.schedules()] == [("New.", True)]


@pytest.mark.slow
async def test_only_the_current_release_fires_its_schedules(serve, client, monkeypatch):
    heard = []
    job = node(name="job")(lambda ctx: heard.append(ctx.task))

    async def deploy(release):
        monkeypatch.setenv("HANDLOOM_RELEASE", release)
        await serve(job, schedules=[Schedule(job, "* * * * * *", task=release)])

    async def takes_over(release):
        await until(lambda: heard[-1:] == [release])
        since = len(heard)
        await until(lambda: len(heard) >= since + 2)
        assert set(heard[since:]) == {release}

    await deploy("old")
    await deploy("new")
    await takes_over("new")
    await client.promote("job", "old")
    await takes_over("old")


async def test_schedules_over_http(serve, client):
    job = recording([])
    await serve(job, schedules=[Schedule(job, YEARLY, task="Go.")])
    async with hosted(client) as url, caller(url) as http, caller(url, READ_TOKEN) as viewer:
        assert (await viewer.post("/schedules/job/pause")).status_code == 403
        assert (await http.post("/schedules/other/pause")).status_code == 404
        assert (await http.post("/schedules/job/pause")).json()["paused"]
        started = (await http.post("/schedules/job/run")).json()
        assert (await http.post("/schedules/job/resume")).json()["next"]
        [listed] = (await viewer.get("/schedules")).json()
    assert listed["last_by_hand"]["thread_id"] == started["thread_id"]


@pytest.mark.slow
async def test_serve_fires_a_files_schedule_and_run_does_not(client, processes):
    processes.write(
        """
        import time
        from handloom import Schedule, node

        team = node(name="job")(lambda ctx: time.sleep(1.2))
        often = Schedule(team, "* * * * * *", task="Go.")
        """
    )
    assert processes.run("run", "team.py", "Go.", "--remote").returncode == 0
    assert await client.schedules() == []
    await processes.serve("team.py")

    async def fired():
        return any(each.last for each in await client.schedules())

    await until(fired)
    assert processes.run("schedules", "pause", "job").stdout == "Paused.\n"
    assert "paused" in processes.run("schedules").stdout
    thread = processes.run("schedules", "run", "job").stdout.strip()
    [listed] = json.loads(processes.run("schedules", "--json").stdout)
    assert listed["last_by_hand"]["thread_id"] == thread
