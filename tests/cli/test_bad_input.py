"""Each mistake gets one line that names the remedy."""

import shlex
import socket
import threading

import pytest

from tests.cli.files import BANK, ECHO

FILES = {
    "echo.py": ECHO,
    "bank.py": BANK,
    "empty.py": "x = 1",
    "broken.py": "x = 1\nteam = (",
    "quits.py": "import sys\nsys.exit()",
    "mute.py": "from handloom import Agent\nteam = Agent('a', 'gpt-6-luna')",
}
MISTAKES = {
    "run nowhere.py Hi": "There is no Python file nowhere.py",
    "run empty.py Hi": "declares no team",
    "run broken.py Hi": "line 2",
    "run quits.py Hi": "quits.py, line 2: SystemExit",
    "run bank.py Hi": "Set OPENAI_API_KEY in the environment or in .env",
    "run mute.py Hi --scripted": "has no variable `script`",
    "run echo.py ' '": "The task is empty",
    "run echo.py": "Give a task",
    "run echo.py --thread none": "There is no thread 'none'",
    "run echo.py Hi --budget dollars=1": "It takes model_calls, tool_calls, tokens, cost, seconds",
    "submit echo Hi --attach echo.py": "Give a PDF, PNG",
    "submit echo Hi --attach gone.png": "Cannot read gone.png",
    "submit echo Hi --config tone": "--config takes NAME=VALUE",
    "submit echo NaN --data": "is not JSON",
    "submit echo \udcff": "not UTF-8",
    "approve t r --arguments null": "must be a JSON object",
    "approve t r --arguments [1]": "must be a JSON object",
    "resolve t r done --again": "Give one of",
}


def error_of(done):
    [line] = done.stderr.splitlines()
    assert (line[:7], done.stdout, bool(done.returncode)) == ("Error: ", "", True)
    return line


@pytest.mark.parametrize("command", MISTAKES, ids=ascii)
def test_mistake(processes, command):
    for name, source in FILES.items():
        processes.write(source, name)
    assert MISTAKES[command] in error_of(processes.run(*shlex.split(command)))


def test_a_childs_error_is_the_commands_own(processes):
    processes.write("""
        import sys
        from handloom import RoundRobin, node
        assert "--only=b" not in sys.argv, "b is unwell"
        team = RoundRobin("pair", [node(lambda ctx: "", name=name) for name in "ab"])
    """)
    done = processes.run("run", "team.py", "Hi", "--processes")
    assert error_of(done) == "Error: team.py, line 4: AssertionError: b is unwell"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file_as_windows_saves_it(processes, encoding):
    processes.write("import os, sys\nsys.exit(ascii(os.environ['CITY']))")
    (processes.folder / ".env").write_text("CITY=Zürich\r\n", encoding=encoding)
    assert r"'Z\xfcrich'" in error_of(processes.run("graph", "team.py"))


def test_an_env_file_in_an_unknown_encoding(processes):
    (processes.folder / ".env").write_text("CITY=Zürich\r\n", encoding="cp1252")
    assert "Save it as UTF-8" in error_of(processes.run("agents"))


def test_an_unreachable_server(processes):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"nats://me:hunter2secret@127.0.0.1:{unused.getsockname()[1]}"
        line = error_of(processes.run("agents", NATS_URL=url))
    assert "Start it, or correct NATS_URL" in line
    assert "hunter2" not in line


def test_a_server_that_is_too_old(processes):
    def greet():
        with listener.accept()[0] as peer, peer.makefile("rb") as lines:
            peer.sendall(b'INFO {"version": "2.9.10", "max_payload": 1048576}\r\n')
            for line in lines:
                peer.sendall(b"PONG\r\n" * line.startswith(b"PING"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        done = processes.run("agents", NATS_URL=f"127.0.0.1:{listener.getsockname()[1]}")
    assert "is version 2.9. Upgrade it to 2.12" in error_of(done)


def test_a_port_in_use(processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = processes.run("provider", processes.write(BANK), "--port", port)
    assert f"Cannot listen on port {port}" in error_of(done)
