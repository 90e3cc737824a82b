import asyncio

import psutil

from tests.gateway.hosting import caller, finish, printed, run_path, start
from tests.support.waiting import until

TEAM = """
import time
from pathlib import Path

from handloom import Agent, tool
from handloom.testing import Call
from words import WORD

@tool
def wait(until: str) -> str:
    '''Not idempotent, so cutting it off would leave its outcome unknown.'''
    with open("calls", "a") as calls:
        print(until, file=calls)
    while not Path(until).exists():
        time.sleep(0.02)
    return WORD

team = Agent("clerk", "gpt-6-luna", tools=[wait])

def script(request):
    return request.results[0] if request.results else Call("wait", {"until": request.last.text})
"""

GATED = """
import time
from pathlib import Path

from handloom import node

@node
def team(ctx):
    Path("begun").touch()
    while not Path("gate").exists():
        time.sleep(0.02)
    return "Through."
"""


async def dev(processes, *arguments, **environment):
    process = processes.start("dev", "team.py", "--port=0", *arguments, **environment)
    _, url, token = (await printed(process, r"Console: (\S+)/#token=(\S+)")).group(0, 1, 2)
    return process, caller(url, token)


async def test_reloads_without_losing_runs_and_survives_mistakes(processes, tmp_path):
    processes.write(TEAM)
    processes.write("import os; WORD = os.environ['WORD'] or oops", "words.py")
    processes.write("WORD=", ".env")
    process, http = await dev(processes, "--scripted")
    await printed(process, r"team.py, line 7: NameError.*\nRuns will wait")
    processes.write("WORD=old\nHANDLOOM_TENANT=other\nNATS_URL=not-a-server", ".env")
    await printed(process, "Ready: clerk")

    async with http:
        run = await start(http, "clerk", "gate")
        await until((tmp_path / "calls").exists)
        processes.write("WORD = (", "words.py")
        await printed(process, r"SyntaxError.*\nThe last working version still serves")
        assert (await finish(http, "clerk", "."))["output"] == "old"

        processes.write("WORD = 'new'", "words.py")

        async def reloaded():
            return (await finish(http, "clerk", "."))["output"] == "new"

        await until(reloaded)
        (tmp_path / "gate").touch()
        assert (await http.get(run_path(run))).json()["output"] == "old"
        await printed(process, "Reloaded: clerk")
    assert (tmp_path / "calls").read_text().count("gate") == 1

    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    process.terminate()
    assert await asyncio.to_thread(process.wait) == 0
    await until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))


async def test_hosts_on_nats_url_only_when_told_and_says_what_it_resumes(
    tenant, processes, client, tmp_path
):
    file = processes.write(GATED)
    refused = processes.run("dev", file)
    assert (refused.returncode, "--remote" in refused.stderr) == (2, True)

    worker = await processes.serve(file, HANDLOOM_LEASE="1")
    await client.start("team", "Go.", thread_id="left-over")
    await until((tmp_path / "begun").exists)
    worker.kill()
    (tmp_path / "gate").touch()

    process, _ = await dev(processes, "--remote", HANDLOOM_LEASE="1")
    await printed(process, "Resuming unfinished runs, on threads: left-over")
    assert (await client.result("left-over")).output == "Through."
