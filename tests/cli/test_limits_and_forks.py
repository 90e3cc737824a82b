"""Runs that are cut off, forks, and names in any script, from the command line."""

import json

import pytest

from tests.support.waiting import until

POLLING = """
    from handloom import RoundRobin, node

    @node
    def poll(ctx):
        return "DONE" if len(ctx.messages) == 3 else "Not yet."

    team = RoundRobin("loop", [poll], stop=lambda ctx: ctx.messages[-1].text == "DONE", max_turns=9)
"""
MAILING = """
    from handloom import Agent
    from handloom.testing import Call

    def mail() -> str:
        '''Sends the mail.'''
        with open("sent", "a") as sent:
            print("mail", file=sent)
        return "Sent."

    team = Agent("clerk", "gpt-6-luna", tools=[mail])

    def script(request):
        return "Done." if request.results else Call("mail", {})
"""


@pytest.mark.parametrize(
    ("low", "hint", "high"),
    [
        ("--limit=loop=2", "--limit NAME=N", "--limit=loop=5"),
        ("--max-steps=2", "--max-steps N", "--max-steps=20"),
    ],
)
def test_a_run_that_is_cut_off_exits_4_and_goes_on(processes, result, tenant, low, hint, high):
    run = "run", processes.write(POLLING), "--remote", "--thread=t"
    done = processes.run(*run, "Poll.", low)
    assert done.returncode == 4
    assert f"handloom retry t {hint}" in done.stdout
    assert processes.run("retry", "t", high).returncode == 0
    assert result(*run)["output"] == "DONE"


async def test_submit_exits_4_too(processes, result, tenant):
    worker = processes.start("serve", processes.write(POLLING), "--team=loop")
    await until(lambda: "Serving poll, loop:stop1" in worker.log.read_text())
    assert result("submit", "loop", "Poll.", "--limit=loop=1", status=4)["status"] == "incomplete"


def test_a_fork_asks_first_unless_it_is_given_effects(processes, result, tenant):
    run = "run", processes.write(MAILING), "--remote", "--scripted", "--thread"
    result(*run, "t", "Mail it.")
    result("fork", "t", "--at=1", "--thread=careful")
    [request] = result(*run, "careful", status=3)["requests"]
    assert request["forked_from"] == "t"
    assert (processes.folder / "sent").read_text() == "mail\n"
    result("fork", "t", "--at=1", "--thread=bold", "--effects")
    result(*run, "bold")
    assert (processes.folder / "sent").read_text() == "mail\n" * 2

    export = processes.run("export", "careful").stdout
    result("import", "-", "--thread=imported", "--effects", input=export)
    marks = [
        event["data"].get("ask_first", False)
        for event in map(json.loads, processes.run("export", "imported").stdout.splitlines())
        if event.get("type", "").endswith("forked")
    ]
    assert marks == [True, False]


def test_a_request_id_does_not_join_the_thread_of_that_name(processes, result, tenant):
    processes.write("from handloom import node\nteam = node(lambda c: len(c.messages), name='n')")
    result("run", "team.py", "Private.", "--remote", "--thread=1042")
    printed = result("run", "team.py", "Hello.", "--remote", "--request-id=1042")
    assert (printed["thread_id"] != "1042", printed["output"]) == (True, 1)


def test_agents_named_in_any_script_get_a_process_each(processes, result):
    source = """
        import os
        from handloom import RoundRobin, node
        nodes = [node(lambda ctx: str(os.getpid()), name=name) for name in ("客服", "账单")]
        team = RoundRobin("团队", nodes, max_turns=2)
    """
    printed = result("run", processes.write(source, "团队.py"), "你好", "--processes")
    pids = {each["agent"]: each["text"] for each in printed["messages"] if each["agent"]}
    assert list(pids) == ["客服", "账单"]
    assert len(set(pids.values())) == 2
