"""A worker's process under strain: signals, few open files, crash loops and a second command."""

import asyncio
import signal
import sys

import pytest

from handloom import Budget
from handloom.worker.quarantine import Quarantine
from tests.support.processes import HANDLOOM
from tests.support.waiting import until

CHARGING = """
    import asyncio, time
    from pathlib import Path
    import handloom

    @handloom.node
    async def charge(ctx):
        Path("started").touch()
        await asyncio.sleep(0.5)
        return "Charged."

    async def main():
        async with handloom.serve(charge), handloom.connect() as client:
            await client.start(charge, "Go.", thread_id="t")
            await asyncio.sleep(100)

    def blocking():
        with handloom.serve(charge), handloom.connect() as client:
            client.start(charge, "Go.", thread_id="t")
            time.sleep(100)

    try:
        {call}
    finally:
        Path("unwound").touch()
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
@pytest.mark.parametrize("call", ["asyncio.run(main())", "blocking()"])
async def test_a_signal_drains_a_program_that_serves(processes, client, call, number):
    # A shell starts its background jobs with SIGINT ignored.
    call = f"import signal; signal.signal(2, signal.default_int_handler); {call}"
    file = processes.write(CHARGING.format(call=call), "program.py")
    program = processes.start(file, program=[sys.executable], HANDLOOM_DRAIN="30")
    await until((processes.folder / "started").exists)
    program.send_signal(number)

    assert await asyncio.to_thread(program.wait, 30) in (128 + number, -number)
    assert (await asyncio.wait_for(client.result("t"), 10)).output == "Charged."
    assert (processes.folder / "unwound").exists()
    assert await client.bus.registry.replicas() == []


async def test_steps_beyond_the_limit_of_open_files_wait(processes, client):
    file = processes.write("""
        import asyncio
        from handloom import Graph, node

        async def hold(ctx):
            with open(__file__), open(__file__):
                await asyncio.sleep(0.1)

        team = Graph("team", [node(name="one")(hold)])
        other = Graph("other", [node(name="two")(hold)])
    """)
    limited = ["sh", "-c", 'ulimit -n 160 && exec "$@"', "sh", *HANDLOOM]
    worker = processes.start("serve", file, program=limited)
    await until(lambda: "Serving" in worker.log.read_text())
    results = await asyncio.gather(*(client.run(name, "Go.") for name in ["team", "other"] * 100))
    assert {result.status for result in results} == {"completed"}


async def test_each_of_two_commands_runs_only_its_own_steps(processes, tenant):
    file = processes.write("""
        import asyncio, os
        from pathlib import Path
        from handloom import RoundRobin, node

        @node
        async def step(ctx):
            with open(ctx.thread_id, "a") as pids:
                print(os.getpid(), file=pids)
            while not (Path("a").exists() and Path("b").exists()):
                await asyncio.sleep(0.01)
            return len(ctx.messages)

        team = RoundRobin("ring", [step], max_turns=10)
    """)
    runs = {
        name: processes.start("run", file, "Go.", "--remote", "--thread", name) for name in "ab"
    }
    for name, run in runs.items():
        assert await asyncio.to_thread(run.wait, 30) == 0
        assert (processes.folder / name).read_text().split() == [str(run.pid)] * 10


async def test_a_crash_loop_holds_up_no_deadline_no_start_and_no_neighbour(processes, client):
    file = processes.write("""
        import asyncio, os
        from pathlib import Path
        from handloom import node

        together = asyncio.Barrier(6)

        @node
        async def team(ctx):
            deaths = Path("deaths")
            if ctx.task == "quick":
                return
            if ctx.task == "hang":
                await asyncio.sleep(3600)
            await together.wait()
            if len(deaths.read_text()) < 3:
                deaths.write_text(deaths.read_text() + "x")
                os._exit(1)
            while not Path("go").exists():
                await asyncio.sleep(0.02)
    """)
    (processes.folder / "deaths").touch()
    worker = await processes.serve(file, HANDLOOM_LEASE="0.6")
    for thread in "abcdef":
        await client.start("team", "meet", thread_id=thread)
    for _ in range(3):
        await asyncio.to_thread(worker.wait, 30)
        worker = processes.start("serve", file, HANDLOOM_LEASE="0.6")

    async with asyncio.timeout(30):
        hung = await client.run("team", "hang", budget=Budget(seconds=1.5))
        assert hung.stop_reason == "deadline"
        assert (await client.run("team", "quick")).status == "completed"
        (processes.folder / "go").touch()
        assert {(await client.result(thread)).status for thread in "abcdef"} == {"completed"}


def test_a_suspect_that_survives_long_keeps_others_out_only_if_it_runs_alone():
    patient, impatient = Quarantine(100), Quarantine(-1)
    with patient.running(1), impatient.running(1):
        assert (patient.has_room(2), patient.has_room(3)) == (True, False)
        assert impatient.has_room(3)
    with impatient.running(3):
        assert not impatient.has_room(0)
