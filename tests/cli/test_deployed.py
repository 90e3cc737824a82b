"""The commands that look at and act on a team that a service hosts."""

import json
import re
import signal

from tests.cli.files import BANK, ECHO, STUCK
from tests.support.waiting import until


async def test_submit_and_look(processes, result, tenant):
    worker = await processes.serve(processes.write(ECHO))
    assert result("submit", "team", "One\x1b[2J", "--thread", "t")["output"] == "One\x1b[2J"
    following = processes.start("events", "t", "--follow", "--json")
    assert result("submit", "team", '{"n":2}', "--data", "--thread", "t")["status"] == "completed"

    events = [
        json.loads(line) for line in processes.run("events", "t", "--json").stdout.splitlines()
    ]
    assert [event["position"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["type"] == "handloom.run_ended"
    await until(lambda: following.log.read_text().count("\n") == len(events))
    assert list(map(json.loads, following.log.read_text().splitlines())) == events

    assert len(result("show", "t")["messages"]) == 4
    assert len(result("show", "t", "--at", len(events) // 2)["messages"]) == 2
    shown = processes.run("show", "t").stdout + processes.run("events", "t").stdout
    assert "│ One\\x1b[2J" in shown
    assert "\x1b" not in shown
    assert re.search(r"team +team +- +1 +0 +0", processes.run("agents").stdout)
    diagram = processes.run("graph", "team").stdout
    assert diagram.startswith("flowchart TD")
    assert processes.run("graph", "team.py").stdout == diagram

    worker.terminate()
    worker.wait()
    detached = processes.run("submit", "team", "Three", "--thread", "t", "--detach")
    assert (detached.stdout, "No replica of team is live" in detached.stderr) == ("t\n", True)
    assert "No worker of app 'team' is live" in processes.run("why", "t").stdout
    assert processes.run("cancel", "t").stdout == "Cancelled.\n"
    assert result("why", "t") == []


async def test_ctrl_c_leaves_a_submitted_run_going_and_stop_ends_it(processes, client):
    await processes.serve(processes.write(STUCK))
    following = processes.start("submit", "team", "one", "--thread", "t")
    await until(lambda: "│ one" in following.log.read_text())
    await until((processes.folder / "one").exists)
    following.send_signal(signal.SIGINT)
    assert following.wait() == 130
    assert "handloom cancel t" in following.log.read_text()

    assert processes.run("stop", "t").returncode == 0
    (processes.folder / "go").touch()
    assert (await client.result("t")).output == "Did one."
    assert "handloom.stop_requested" in [event.type async for event in client.events("t")]


async def test_reject_and_the_three_ways_to_resolve_an_unknown_outcome(processes, client):
    # Each payment is cut off while the file `hang` exists.
    hang = "import os, time\n        while os.path.exists('hang'): time.sleep(0.02)\n        return"
    file = processes.write(BANK.replace('return f"paid', f'{hang} f"paid'))
    provider, ledger = processes.start("provider", file), processes.folder / "ledger"
    served = await until(lambda: re.search(r"(\w+)=(http\S+)", provider.log.read_text()))
    env = {served[1]: served[2], "HANDLOOM_DRAIN": "0", "HANDLOOM_LEASE": "1"}
    worker = await processes.serve(file, **env)

    async def answer(command, thread, *arguments):
        [request] = await until(lambda: client.requests(thread))
        done = processes.run(command, thread, request.id, *arguments)
        assert done.returncode == 0, done.stderr
        return (await client.result(thread)).output

    await client.run("teller", "Pay.", thread_id="refused")
    assert "Too much" in await answer("reject", "refused", "Too much")

    (processes.folder / "hang").touch()
    for thread in "supplied", "again", "failed":
        waiting = await client.run("teller", "Pay.", thread_id=thread)
        await client.approve(thread, waiting.requests[0].id)
    await until(lambda: ledger.exists() and ledger.read_text() == "5\n" * 3)
    worker.terminate()
    assert worker.wait(30) == 0, "a tool that never returns must not keep `serve` alive"
    (processes.folder / "hang").unlink()
    await processes.serve(file, **env)

    assert await answer("resolve", "supplied", "receipt 12") == "Result: receipt 12"
    assert await answer("resolve", "again", "--again") == "Result: paid 5"
    assert "Bounced" in await answer("resolve", "failed", "Bounced", "--fail")
    assert ledger.read_text() == "5\n" * 4
