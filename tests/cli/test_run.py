import shlex

from tests.cli.files import BANK, ECHO


def test_json_is_one_object_whatever_the_users_code_prints(processes, result):
    processes.write("""
        import atexit, os, subprocess
        from handloom import Agent, RoundRobin, node

        print("loading")
        atexit.register(print, "leaving")

        @node
        def noisy(ctx):
            print("working")
            subprocess.run(["echo", "a child"])
            return "Noted."

        team = RoundRobin("pair", [Agent("writer", "gpt-6-luna"), noisy], max_turns=2)
        script = {"writer": ["Hello."]}
    """)
    printed = result("run", "team.py", "Greet.", "--scripted", "--thread", "a b.*")

    assert (printed["thread_id"], printed["status"]) == ("a b.*", "completed")
    assert (printed["stop_reason"], printed["output"]) == ("max_turns", "Noted.")
    assert printed["run_id"]
    assert printed["usage"]["model_calls"] == 1
    keys = "role", "agent", "namespace", "model", "text"
    assert [tuple(message[key] for key in keys) for message in printed["messages"]] == [
        ("user", None, None, None, "Greet."),
        ("assistant", "writer", "pair", "gpt-6-luna", "Hello."),
        ("assistant", "noisy", "pair", None, "Noted."),
    ]


def test_a_pipe_gets_whole_replies_as_text_and_none_that_was_abandoned(processes):
    processes.write(r"""
        from handloom import Agent, Parallel
        from handloom.testing import Say

        team = Parallel("both", [Agent("ann", "chat:mine", base_url="http://127.0.0.1:1/v1"),
                                 Agent("bob", "gpt-6-luna")])
        script = {
            "ann": Say("one two three four \x1b]0;title\x07 [red]five[/red]", chunk_delay=0.02),
            "bob": [Say("wrong start of it", chunk_delay=0.04, cut_after=3),
                    Say("six seven\n✔ completed", chunk_delay=0.02)],
        }
    """)
    done = processes.run("run", "team.py", "Count.", "--scripted")

    assert done.returncode == 0, done.stderr
    assert "ann  mine\n│ one two three four \\x1b]0;title\\x07 [red]five[/red]\n" in done.stdout
    assert "│ six seven\n│ ✔ completed\n" in done.stdout
    assert "bob  gpt-6-luna\n" in done.stdout
    assert "wrong" not in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert "3 model calls" in done.stdout
    assert "unpriced" in done.stdout


def test_options_reach_the_run(processes, result):
    processes.write("""
        from handloom import RoundRobin, node

        @node
        def look(ctx):
            first = ctx.messages[0]
            return [first.text, dict(ctx.config), [(m.name, m.media_type) for m in first.media]]

        team = RoundRobin("loop", [look], max_turns=9)
    """)
    (processes.folder / "Scan.PDF").write_bytes(b"%PDF-1.4")
    arguments = "run team.py - --config n=3 --config tone=dry=ish --attach Scan.PDF --limit loop=2"
    arguments = [*arguments.split(), "--request-id", "once"]
    first = result(*arguments, input="\ufeffLine é\r\ntwo\r\n")

    config, media = {"n": 3, "tone": "dry=ish"}, [["Scan.PDF", "application/pdf"]]
    assert first["output"] == ["Line é\ntwo", config, media]
    assert (first["rounds"], first["run_id"]) == (2, "once")
    assert result(*arguments, input="Another task.") == first


def test_a_waiting_run_names_the_commands_that_finish_it(processes, result):
    processes.write(BANK)
    done = processes.run("run", "team.py", "Pay.", "--scripted", "--thread", "my thread")
    assert done.returncode == 3, done.stderr
    assert '│ {"amount":5}' in done.stdout
    commands = [shlex.split(line) for line in done.stdout.splitlines() if "  handloom " in line]
    approve, edit, _, resume = (command[1:] for command in commands)

    queued = result("run", "team.py", "ask", "--scripted", "--thread", "my thread", status=3)
    assert [request["id"] for request in queued["requests"]] == approve[-1:]
    assert processes.run("cancel", "my thread", "--run", queued["run_id"]).returncode == 0

    approved = processes.run(*edit[:-1], '{"amount": 7}')
    assert "handloom run FILE --thread 'my thread'" in approved.stderr
    assert "answered once" in processes.run(*approve).stderr
    assert result(*resume)["output"].endswith("paid 7")
    assert (processes.folder / "ledger").read_text() == "7\n"


def test_a_continued_run_gets_the_rest_of_its_script(processes, result):
    processes.write(BANK + "    script = {'teller': [Call('pay', {'amount': 5}), 'Paid.']}\n")
    arguments = "run", "team.py", "--scripted", "--thread", "t"
    [request] = result(*arguments, "Pay.", status=3)["requests"]
    assert processes.run("approve", "t", request["id"]).returncode == 0
    assert result(*arguments)["output"] == "Paid."


def test_a_failed_run_exits_1_and_can_be_retried(processes, result):
    processes.write("""
        from handloom import Agent
        team, script = Agent("writer", "gpt-6-luna"), {"writer": "Hello."}
    """)
    arguments = "run", "team.py", "--scripted", "--thread", "t"
    failed = result(*arguments, "Go.", "--budget", "model_calls=0", status=1)
    assert (failed["status"], failed["usage"]["model_calls"]) == ("failed", 0)

    assert processes.run("retry", "t", "--budget", "model_calls=1").returncode == 0
    again = result(*arguments)
    assert (again["run_id"], again["output"]) == (failed["run_id"], "Hello.")


def test_a_server_that_it_did_not_start_needs_the_flag(processes, result, tenant):
    processes.write(ECHO)
    refused = processes.run("run", "team.py", "Hi")
    assert (refused.returncode, "--remote" in refused.stderr) == (2, True)
    assert result("agents") == []
    assert result("run", "team.py", "Hi", "--remote")["output"] == "Hi"


def test_files_saved_on_windows_are_read(processes, result):
    bom, newline = "\ufeff", "\r\n"
    source = (
        "import os\nfrom handloom import node\n@node\ndef team(ctx): return os.environ['HUE']\n"
    )
    (processes.folder / "team.py").write_text(bom + source, newline=newline)
    (processes.folder / ".env").write_text(f"{bom}HUE=écru\nOTHER=1\n", newline=newline)
    assert result("run", "team.py", "Hi")["output"] == "écru"
