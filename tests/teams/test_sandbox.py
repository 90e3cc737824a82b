import asyncio
import os
import site
import socket
import subprocess
import sys
import uuid
import venv

import psutil
import pytest

from handloom.errors import UsageError
from handloom.tools.sandbox import bubblewrap
from handloom.tools.sandbox.code_blocks import CodeBlock
from handloom.tools.sandbox.sandbox import Execution, Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap needs Linux")
in_both_modes = pytest.mark.parametrize("unsafe", [False, True], ids=["isolated", "unsafe"])

MIB = 1024 * 1024
WORKER = """
import asyncio, sys
from handloom.tools.sandbox.code_blocks import CodeBlock
from handloom.tools.sandbox.sandbox import Sandbox
sandbox = Sandbox(unsafe_no_isolation=sys.argv[1] == "True")
print(asyncio.run(sandbox.run([CodeBlock("shell", sys.argv[2])])).output, end="")
"""


def python(code):
    return CodeBlock("python", code)


def shell(code):
    return CodeBlock("shell", code)


async def run(*blocks, **limits):
    return await Sandbox(**limits).run(blocks)


class Sleeper:
    """A background process that the code starts, and that the test can find from outside."""

    def __init__(self):
        self.name = f"sleeper-{uuid.uuid4()}"
        self.code = f"(exec -a {self.name} sleep 100) &\n"

    def is_running(self):
        everyone = psutil.process_iter(["cmdline"])
        return any(process.info["cmdline"] == [self.name, "100"] for process in everyone)

    async def until(self, running):
        async with asyncio.timeout(30):
            while self.is_running() != running:
                await asyncio.sleep(0.02)


@in_both_modes
async def test_blocks_share_a_folder_and_stop_at_the_first_failure(unsafe):
    execution = await run(
        shell("echo 'word = \"héllo\"' > helper.py; echo one > /dev/stderr"),
        python("import helper\nprint(helper.word)\nraise SystemExit(3)"),
        shell("echo never"),
        unsafe_no_isolation=unsafe,
    )
    assert execution == Execution("one\nhéllo\n", 3)
    assert str(execution) == "Exit code: 3\nOutput:\none\nhéllo\n"


@in_both_modes
async def test_each_run_starts_afresh(unsafe):
    assert str(await run(shell("touch a"), unsafe_no_isolation=unsafe)).endswith("0\nNo output.")
    assert (await run(shell("ls"), unsafe_no_isolation=unsafe)).output == "block_1.sh\n"


async def test_ordinary_programs_work():
    execution = await run(
        python("import multiprocessing as m\nprint(m.get_context('fork').Pool(2).map(abs, [-1]))"),
        shell("python -c 'import pydantic, sqlite3, ssl'; echo a b | awk '{print $2}'"),
        shell("for i in {1..200}; do (true &); done; yes | head -1; cat; printf '\\xff'"),
    )
    assert execution == Execution("[1]\nb\ny\n\ufffd", 0)


async def test_a_signal_gives_the_exit_code_that_a_shell_would():
    assert await run(shell("kill -SEGV $$")) == Execution("", 139)


@in_both_modes
async def test_the_workers_environment_is_not_passed_on(unsafe, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "the-workers-secret")
    output = (await run(shell("env"), unsafe_no_isolation=unsafe)).output
    names = {line.partition("=")[0] for line in output.splitlines()}
    assert names == {"PATH", "LANG", "PYTHONUNBUFFERED", "HOME", "PWD", "SHLVL", "_"}


async def test_only_the_sandboxs_own_processes_are_visible():
    assert (await run(shell("echo /proc/[0-9]*"))).output == "/proc/1 /proc/2\n"


async def test_the_workers_files_are_not_there(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("KEY=secret")
    monkeypatch.chdir(tmp_path)
    paths = [str(tmp_path / ".env"), ".env", __file__, "/etc/passwd", "/usr/src", "/var", "/sys"]
    look = python(f"import os\nprint([p for p in {paths} if os.path.lexists(p)])")
    assert (await run(look)).output == "[]\n"
    assert __file__ in (await run(look, unsafe_no_isolation=True)).output


async def test_a_project_inside_a_system_folder_is_hidden(tmp_path, monkeypatch):
    for folder in ("cwd", "home", "data", "imported", "public"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "file").write_text(folder)
    tmp_path.chmod(0o755)
    monkeypatch.setattr(bubblewrap, "_SYSTEM", (*bubblewrap._SYSTEM, tmp_path))
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HANDLOOM_DATA", "../data")
    monkeypatch.syspath_prepend(tmp_path / "imported")
    assert (await run(shell(f"cat {tmp_path}/*/file"))).output == "public"


@pytest.mark.parametrize("symlinks", [True, False])
def test_a_project_that_is_its_own_virtual_environment_shows_only_packages(tmp_path, symlinks):
    project = tmp_path / "my project"
    venv.create(project, symlinks=symlinks)
    (next(project.glob("lib/*/site-packages")) / "installed.py").write_text("print('imported')")
    for private in (".env", "lib/keys.py", "bin/activate"):
        (project / private).write_text("the-workers-secret")
    code = f"python -c 'import installed'; grep -rl the-workers-secret '{project}'"
    worker = subprocess.run(
        [project / "bin/python", "-c", WORKER, "False", code],
        cwd=project,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert worker.stdout == "imported\n", worker.stderr


@pytest.mark.parametrize("file", ["shop/team.py", "shop.py"])
def test_an_installed_project_cannot_be_read(tmp_path, file):
    venv.create(tmp_path / "venv", symlinks=True)
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    (packages / file).parent.mkdir(exist_ok=True)
    (packages / file).write_text(f"KEY = 'the-workers-secret'\n{WORKER}")
    (packages / "library.py").write_text("print('imported')")
    code = f"python -c 'import library'; grep -rls the-workers-secret '{packages}'"
    module = file.removesuffix(".py").replace("/", ".")
    worker = subprocess.run(
        [tmp_path / "venv/bin/python", "-c", f"import {module}", "False", code],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert worker.stdout == "imported\n", worker.stderr


async def test_only_scratch_space_can_be_written():
    places = ["/", "/dev", "/usr/bin", site.getsitepackages()[0], "/proc/sys/vm/swappiness"]
    places += ["/proc/1/mem", ".", "/tmp", "/dev/shm"]
    look = python(f"import os\nprint(*(p for p in {places} if os.access(p, os.W_OK)))")
    assert (await run(look)).output == ". /tmp /dev/shm\n"


async def test_the_code_has_no_privileges():
    execution = await run(shell("id -u; grep CapEff /proc/self/status; unshare --user true"))
    user, capabilities, refusal = execution.output.splitlines()
    assert user != "0"
    assert capabilities.endswith("0" * 16)
    assert "unshare failed" in refusal


async def test_a_listener_on_the_hosts_loopback_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = python(f"import socket\nsocket.create_connection({listener.getsockname()})")
        assert "ConnectionRefusedError" in (await run(connect)).output
        assert (await run(connect, unsafe_no_isolation=True)).exit_code == 0


@in_both_modes
async def test_an_endless_loop_ends_with_what_it_printed(unsafe):
    loop = shell("echo started; while :; do :; done")
    execution = await run(loop, timeout=2, unsafe_no_isolation=unsafe)
    assert str(execution) == (
        "Exit code: 137 (stopped at the limit on time: 2 s)\nOutput:\nstarted\n"
    )


@in_both_modes
async def test_a_flood_of_output_is_cut(unsafe):
    execution = await run(shell("yes"), max_output=1000, unsafe_no_isolation=unsafe)
    assert execution == Execution("y\n" * 500, 137, "output", "1,000 bytes")


async def test_output_just_at_the_limit_is_whole():
    assert await run(shell("printf 12345"), max_output=5) == Execution("12345", 0)


@pytest.mark.parametrize(
    "code",
    [
        "python -c 'import time; held = b\"x\" * 200_000_000; time.sleep(30)'",
        "for i in 1 2 3 4; do python -c 'import time; x = b\"x\" * 20_000_000; time.sleep(30)' & "
        "done; wait",
        "head -c 200M /dev/zero > file",
        "for f in file /tmp/file /dev/shm/file; do head -c 30M /dev/zero > $f; done",
    ],
    ids=["one process", "several processes", "one file", "several folders"],
)
async def test_memory_is_limited_in_total(code):
    execution = await run(shell(code), memory=64 * MIB)
    assert "stopped at the limit on memory: 64 MiB" in str(execution)


async def test_without_isolation_memory_is_limited_per_process():
    execution = await run(python("b'x' * 200_000_000"), memory=64 * MIB, unsafe_no_isolation=True)
    assert "MemoryError" in execution.output


async def test_processes_are_limited():
    execution = await run(shell("for i in {1..300}; do sleep 30 & done; wait"))
    assert "stopped at the limit on processes: 128" in str(execution)


async def test_the_code_cannot_stop_what_watches_it():
    execution = await run(shell("for s in INT STOP KILL; do kill -$s 1; done; yes"))
    assert execution.limit == "output"


@in_both_modes
async def test_a_background_process_lasts_for_the_run_and_no_longer(unsafe):
    sleeper = Sleeper()
    blocks = shell(sleeper.code + "echo $! > pid; sleep 0.1"), shell("kill -0 $(cat pid)")
    assert (await run(*blocks, unsafe_no_isolation=unsafe)).exit_code == 0
    await sleeper.until(running=False)


@in_both_modes
async def test_cancelling_kills_everything(unsafe):
    sleeper = Sleeper()
    task = asyncio.create_task(run(shell(sleeper.code + "wait"), unsafe_no_isolation=unsafe))
    await sleeper.until(running=True)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await sleeper.until(running=False)


@in_both_modes
async def test_the_code_dies_with_the_worker(unsafe):
    sleeper = Sleeper()
    with subprocess.Popen([sys.executable, "-c", WORKER, str(unsafe), sleeper.code + "wait"]) as w:
        await sleeper.until(running=True)
        w.kill()
    await sleeper.until(running=False)


async def test_without_bubblewrap_nothing_runs_unless_asked(tmp_path, monkeypatch):
    Sandbox().check()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="apt install bubblewrap"):
        Sandbox().check()
    with pytest.raises(UsageError, match="apt install bubblewrap"):
        await run(shell("true"))
    Sandbox(unsafe_no_isolation=True).check()


async def test_a_bubblewrap_that_cannot_work_is_reported_with_its_reason(tmp_path, monkeypatch):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create namespace' >&2\nexit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"here: bwrap: No permissions.*unsafe_no_isolation"):
        await run(shell("true"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("timeout", 0),
        ("timeout", float("nan")),
        ("timeout", None),
        ("memory", 512),
        ("memory", "1g"),
        ("max_output", 0),
        ("unsafe_no_isolation", "false"),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(UsageError, match=name):
        Sandbox(**{name: value})
