import json

import pytest
from click.testing import CliRunner

import handloom
from handloom.cli import main
from tests.history.common import LOGS, SAMPLES


@pytest.fixture
def command(tenant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, input=None, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return command


def test_import_fork_export_and_erase(command, tmp_path):
    assert "'graph' goes on from position 12" in command("import", LOGS / "graph.jsonl").stdout
    fork = command("fork", "graph", "--at", 3, "--thread", "a fork", "--json")
    assert json.loads(fork.stdout) == {"thread_id": "a fork", "source": "graph", "position": 3}

    command("export", "graph", "graph.jsonl")
    export = command("export", "graph").stdout_bytes
    assert export == (tmp_path / "graph.jsonl").read_bytes()
    command("import", "-", "--thread", "piped", input=export)
    assert "line 15" in command("import", "-", input=export + export, code=2).stderr

    for answer in ("", "n\n"):
        assert "--yes" in command("erase", "graph", input=answer, code=2).stderr
    command("export", "graph")
    assert "copies: 'a fork' piped" in command("erase", "graph", input="y\n").stdout
    assert json.loads(command("erase", "piped", "--yes", "--json").stdout)["forks"] == []
    assert "was erased" in command("export", "graph", code=2).stderr


def test_backup_and_restore(command, tenant, monkeypatch):
    command("import", LOGS / "graph.jsonl")
    assert "Threads: 1. Events: 13." in command("backup", "all.backup").stdout
    assert "not empty" in command("restore", "all.backup", code=2).stderr
    monkeypatch.setenv("HANDLOOM_TENANT", f"{tenant}-new")
    assert json.loads(command("restore", "all.backup", "--json").stdout)["events"] == 13


def test_replay_needs_no_server(processes, tmp_path):
    source = (SAMPLES / "teams.py").read_text()
    same = processes.run("replay", processes.write(source), LOGS / "nested.jsonl")
    assert (same.returncode, same.stdout) == (0, "No divergence in 19 events.\n")

    changed = processes.write(source.replace('"Shorter, please."', 'print("Hm.")'), "changed.py")
    result = processes.run("replay", changed, LOGS / "nested.jsonl", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["divergence"]["task"] == "brief/editing#2/critic#3"
    assert not (tmp_path / "data").exists()


def test_the_blocking_client(tenant, tmp_path):
    with handloom.connect() as client, handloom.connect(tenant=f"{tenant}-new") as new:
        client.import_thread(LOGS / "graph.jsonl")
        fork = client.fork("graph")
        client.export(fork.thread_id, path := tmp_path / "fork.jsonl")
        assert client.erase("graph").forks == [fork.thread_id]
        client.backup(tmp_path / "all.backup")
        new.restore(tmp_path / "all.backup")
        _, *events = new.export_lines(fork.thread_id)
        assert events == path.read_bytes().splitlines(keepends=True)[1:]
