import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from importlib import metadata
from urllib.parse import urlsplit

import nats
import psutil
import pytest

from handloom.bus.local.keeper import wait_until
from handloom.bus.local.server import local_server
from handloom.errors import UnavailableError, UsageError
from handloom.redaction import redact

COMMAND = """
import pathlib, signal, sys
from handloom.bus.local.server import local_server
signal.signal(signal.SIGINT, signal.default_int_handler)
with local_server(pathlib.Path(sys.argv[1])) as url:
    try:
        print(url, flush=True)
        sys.stdin.readline()
    except KeyboardInterrupt:
        print("cancelling", flush=True)
        sys.stdin.readline()
"""


@pytest.fixture
def data(tmp_path):
    return tmp_path / 'my "dätä" $HOME\'s 文件'


@pytest.fixture
def command(data):
    """Starts a user of the server, as if in a terminal of its own."""
    started = []

    def start():
        process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def said(process):
    return process.stdout.readline().strip()


def finish(process):
    process.communicate("\n")
    assert process.returncode == 0


def server_of(data):
    return psutil.Process(int((data / "nats/server.lock").read_text()))


def keeper_of(process):
    (keeper,) = (c for c in psutil.Process(process.pid).children() if c.name() != "nats-server")
    return keeper


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def kill(process):
    process.kill()
    assert wait_until(lambda: is_gone(process), 20)


def answers(url):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        return connection.recv(4) == b"INFO"


def put_on_path(monkeypatch, folder, script):
    binary = folder / "nats-server"
    binary.write_text(f"#!/bin/sh\n{script}\n")
    binary.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


async def test_data_and_url_outlive_the_server(data):
    with local_server(data) as first:
        async with await nats.connect(first) as client:
            await client.jetstream().add_stream(name="notes", subjects=["note"])
            await client.jetstream().publish("note", b"kept")
        server = server_of(data)
    assert not server.is_running()

    with local_server(data) as second:
        async with await nats.connect(second) as client:
            assert (await client.jetstream().get_msg("notes", 1)).data == b"kept"
    assert second == first


async def test_only_the_user_can_get_in(data):
    with local_server(data) as url:
        token, port = urlsplit(url).username, urlsplit(url).port
        with pytest.raises(nats.errors.Error, match="Authorization"):
            await nats.connect(f"nats://127.0.0.1:{port}", allow_reconnect=False)
        server = server_of(data)
        assert {c.laddr.ip for c in server.net_connections()} == {"127.0.0.1"}
        assert token not in " ".join(server.cmdline()) + redact(url)
        assert {stat.S_IMODE(p.stat().st_mode) for p in [data, *data.rglob("*")]} == {0o600, 0o700}
    assert (data / ".gitignore").read_text() == "*\n"


def test_a_folder_with_other_files_is_not_hidden_from_git(tmp_path):
    (tmp_path / "team.py").touch()
    with local_server(tmp_path):
        assert [p.parent.name for p in tmp_path.rglob(".gitignore")] == ["nats"]


def test_commands_started_at_once_share_a_server_until_the_last_leaves(data, command):
    *others, last = commands = [command() for _ in range(4)]
    (url,) = {said(each) for each in commands}
    server = server_of(data)
    for other in others:
        finish(other)
        assert answers(url)
    finish(last)
    assert is_gone(server)


def test_ctrl_c_leaves_time_to_cancel_and_then_no_process(data, command):
    user = command()
    url = said(user)
    processes = [server_of(data), keeper_of(user)]
    os.killpg(user.pid, signal.SIGINT)
    assert said(user) == "cancelling"
    assert answers(url)
    finish(user)
    assert all(map(is_gone, processes))


def test_killed_users_leave_no_process(data, command):
    starter = command()
    url = said(starter)
    joiner = command()
    said(joiner)
    server, first_keeper, second_keeper = server_of(data), keeper_of(starter), keeper_of(joiner)

    os.killpg(starter.pid, signal.SIGKILL)
    assert wait_until(lambda: is_gone(first_keeper), 20)
    assert answers(url)
    os.killpg(joiner.pid, signal.SIGKILL)
    assert wait_until(lambda: is_gone(server) and is_gone(second_keeper), 20)


def test_a_user_whose_keeper_was_killed_stops_the_server_itself(data, command):
    user = command()
    said(user)
    server = server_of(data)
    kill(keeper_of(user))
    finish(user)
    assert is_gone(server)


def test_an_orphaned_server_is_joined_and_then_stopped(data, command):
    user = command()
    said(user)
    server = server_of(data)
    kill(keeper_of(user))
    kill(psutil.Process(user.pid))
    with local_server(data):
        assert server_of(data) == server
    assert is_gone(server)


def test_a_killed_server_is_replaced_for_those_who_used_it(data):
    with local_server(data) as url:
        kill(server_of(data))
        with local_server(data):
            replacement = server_of(data)
        assert answers(url)
    assert is_gone(replacement)


def test_a_stale_id_that_now_belongs_to_another_process_is_not_signalled(data):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, local_server(data):
        kill(server_of(data))
        (data / "nats/server.lock").write_text(str(bystander.pid))
        with local_server(data) as url:
            assert answers(url)
        kill(server_of(data))
        (data / "nats/server.lock").write_text(str(bystander.pid))
    assert bystander.returncode == 0


def test_the_server_stops_even_if_its_folder_was_deleted(data):
    with local_server(data):
        server = server_of(data)
        shutil.rmtree(data)
    assert is_gone(server)


def test_another_port_is_used_if_the_last_one_is_taken(data):
    with local_server(data) as first:
        pass
    with socket.create_server(("127.0.0.1", urlsplit(first).port)), local_server(data) as second:
        assert second != first
        assert answers(second)


def test_a_failed_start_gives_the_servers_reason(data):
    (data / "nats").mkdir(parents=True)
    (data / "nats/jetstream").touch()
    with pytest.raises(UnavailableError, match=r"^[^\n]*start: Can't start JetStream[^\n]*$"):
        local_server(data).__enter__()


def test_a_data_folder_that_is_a_file_is_refused(data):
    data.touch()
    with pytest.raises(UsageError, match="HANDLOOM_DATA"):
        local_server(data).__enter__()


def test_a_recent_server_on_the_path_is_preferred(data, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, "echo 'nats-server: v2.12.2'")
    with pytest.raises(UnavailableError, match=r"v2\.12\.2"):
        local_server(data).__enter__()


def test_an_old_server_on_the_path_gives_way_to_the_package(data, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, "echo 'nats-server: v2.9.10'")
    with local_server(data) as url:
        assert answers(url)

    monkeypatch.setattr(sys, "path", [])
    assert not list(metadata.distributions())
    with pytest.raises(UsageError, match=r"2\.12 or later.*handloom\[server\]"):
        local_server(data).__enter__()
