"""Commands on a laptop: they share one local server, and leave nothing behind."""

import json
import signal

import psutil
import pytest

from tests.cli.files import ECHO, STUCK
from tests.support.waiting import until


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def alive(family):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, family))


async def stuck(processes, task, *options):
    """A `run` that is in the middle of its step, and all that it has started."""
    command = processes.start("run", "team.py", task, "--thread", task, *options)
    await until(lambda: command.poll() is not None or (processes.folder / task).exists())
    assert command.poll() is None
    return command, psutil.Process(command.pid).children(recursive=True)


def test_a_second_run_continues_the_conversation_and_threads_lists_it(processes):
    processes.write(ECHO)
    arguments = "run", "team.py", "--thread", "t", "--json"
    assert printed(processes.run(*arguments, "One"))["output"] == "One"
    assert printed(processes.run(*arguments, "Two", "--processes"))["output"] == "One / One / Two"
    assert '"t"' in processes.run("threads", "--json").stdout


async def test_two_commands_at_once_share_the_server_and_the_last_stops_it(processes):
    processes.write(STUCK)
    runs = [processes.start("run", "team.py", task, "--thread", task) for task in "ab"]
    server = processes.start("server")
    await until(lambda: all((processes.folder / task).exists() for task in "ab"))
    await until(lambda: "NATS is at nats://127.0.0.1:" in server.log.read_text())
    family = [p for command in [*runs, server] for p in psutil.Process(command.pid).children()]
    [nats] = [process for process in family if process.name() == "nats-server"]

    (processes.folder / "go").touch()
    assert [run.wait(60) for run in runs] == [0, 0]
    assert "│ Did a." in runs[0].log.read_text()
    assert "│ Did b." in runs[1].log.read_text()
    assert alive([nats])
    server.terminate()
    assert server.wait(60) == 0
    await until(lambda: not alive(family))


@pytest.mark.parametrize("options", [[], ["--processes"]])
async def test_ctrl_c_cancels_the_run_and_leaves_no_process(processes, options):
    processes.write(STUCK)
    command, family = await stuck(processes, "t", *options)
    command.send_signal(signal.SIGINT)

    assert command.wait(60) == 130
    assert family
    assert not alive(family)
    assert "■ cancelled" in command.log.read_text()
    assert "Traceback" not in command.log.read_text()
    assert printed(processes.run("show", "t", "--json"))["status"] == "idle"


async def test_a_killed_run_leaves_no_process_and_resumes_only_when_asked(processes, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "0.5")
    monkeypatch.setenv("HANDLOOM_DRAIN", "0")
    processes.write(STUCK)
    command, family = await stuck(processes, "old", "--processes")
    assert int(await until((processes.folder / "old").read_text)) != command.pid
    command.kill()
    await until(lambda: not alive(family))

    (processes.folder / "old").unlink()
    (processes.folder / "go").touch()
    assert printed(processes.run("run", "team.py", "new", "--json"))["output"] == "Did new."
    assert not (processes.folder / "old").exists()
    resumed = processes.run("run", "team.py", "--thread", "old", "--json")
    assert printed(resumed)["output"] == "Did old."


async def test_an_agents_process_that_dies_is_started_again(processes, monkeypatch):
    monkeypatch.setenv("HANDLOOM_LEASE", "0.5")
    processes.write(STUCK)
    command, _ = await stuck(processes, "t", "--processes")
    psutil.Process(int(await until((processes.folder / "t").read_text))).kill()
    (processes.folder / "go").touch()
    assert command.wait(60) == 0
    assert "Starting it again" in command.log.read_text()


async def test_a_live_app_keeps_its_name_and_its_teams_names(processes):
    worker = await processes.serve(processes.write(ECHO))
    processes.write(ECHO, "twin.py")
    processes.write(ECHO.replace("def team", "def other"), "other.py")

    assert "belongs to app 'team'" in processes.run("run", "twin.py", "Hi").stderr
    assert "already running" in processes.run("run", "other.py", "Hi", "--app", "team").stderr
    worker.terminate()
    worker.wait()
    assert printed(processes.run("run", "twin.py", "Hi", "--json"))["output"] == "Hi"
