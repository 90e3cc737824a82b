"""The program inside the sandbox: it runs code blocks, watches the limits and reports.

It reads one job from standard input and writes one report to standard output, both as JSON. If
its input closes, the worker has cancelled or died, and it stops at once.

When isolated it is process 1, so the code cannot signal it and no process outlives it. It imports
only the standard library, because Handloom may not be visible from in there.
"""

import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

_TICK_SECONDS = 0.01
_KILLED = 128 + signal.SIGKILL
_BYTES_PER_FILE = 1024  # about what the kernel spends on an empty one
_PR_SET_DUMPABLE = 4


class LimitReached(Exception):
    """Its argument is the name of the limit."""


class Run:
    def __init__(self, job: dict[str, Any], cleanup: ExitStack) -> None:
        self.job = job
        self.cleanup = cleanup
        self.deadline = time.monotonic() + job["timeout"]
        self.output = bytearray()
        self.reader, self.writer = os.pipe()

    def report(self) -> dict[str, Any]:
        exit_code, limit = 0, None
        try:
            for command in self._save_blocks():
                if exit_code := self._execute(command):
                    break
        except LimitReached as reached:
            exit_code, limit = _KILLED, reached.args[0]
        output = self.output[: self.job["max_output"]].decode(errors="replace")
        return {"output": output, "exit_code": exit_code, "limit": limit}

    def _save_blocks(self) -> list[list[str]]:
        """Write each block to a file, and return the commands that run them."""
        # Models write bash whatever they label it.
        shell = shutil.which("bash") or "sh"
        kinds = {"python": (sys.executable, "py"), "shell": (shell, "sh")}
        commands = []
        for number, block in enumerate(self.job["blocks"], 1):
            program, suffix = kinds[block["language"]]
            file = Path(f"block_{number}.{suffix}")
            file.write_bytes(block["code"].encode(errors="replace"))
            commands.append([program, file.name])
        return commands

    def _execute(self, command: list[str]) -> int:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=self.writer,
            stderr=self.writer,
            start_new_session=True,
            preexec_fn=self._restrain,
        )
        # What it leaves in the background, such as a server, is there for the next block.
        self.cleanup.callback(_kill_group, process)
        while process.returncode is None:
            self._collect_output(_TICK_SECONDS)
            _reap(process)
            self._check_limits()
        self._collect_output(0)
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def _restrain(self) -> None:
        """Runs in each block's process, just before its code."""
        os.nice(19)
        _lower(resource.RLIMIT_CORE, 0)
        if self.job["isolated"]:
            # This holds back a burst of forks until `_check_limits` can report the limit.
            _lower(resource.RLIMIT_NPROC, 2 * self.job["max_processes"])
            _lower(resource.RLIMIT_NOFILE, 1024)
        elif sys.platform == "linux":
            _lower(resource.RLIMIT_DATA, self.job["memory"])

    def _collect_output(self, seconds: float) -> None:
        while ready := select.select([sys.stdin, self.reader], [], [], seconds)[0]:
            if sys.stdin in ready:
                sys.exit()
            self.output += os.read(self.reader, 65536)
            if len(self.output) > self.job["max_output"]:
                raise LimitReached("output")
            seconds = 0

    def _check_limits(self) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReached("time")
        if not self.job["isolated"]:
            return
        processes = [_threads(p) for p in Path("/proc").glob("[0-9]*") if p.name != "1"]
        if sum(map(len, processes)) > self.job["max_processes"]:
            raise LimitReached("processes")
        held = sum(map(_process_bytes, processes)) + sum(map(_folder_bytes, self.job["writable"]))
        if held > self.job["memory"]:
            raise LimitReached("memory")


def _threads(process: Path) -> list[Path]:
    with suppress(OSError):  # it has just ended
        return list((process / "task").iterdir())
    return []


def _process_bytes(threads: list[Path]) -> int:
    """Any living thread knows what the process holds. The first one may have ended already."""
    for thread in threads:
        with suppress(OSError):
            lines = (thread / "status").read_bytes().split(b"\n")
            held = [x for x in lines if x.startswith((b"RssAnon:", b"RssShmem:", b"VmSwap:"))]
            if held:
                return sum(int(line.split()[1]) for line in held) * 1024
    return 0


def _folder_bytes(folder: str) -> int:
    usage = os.statvfs(folder)
    files = usage.f_files - usage.f_ffree
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize + files * _BYTES_PER_FILE


def _reap(process: subprocess.Popen[bytes]) -> None:
    """Collect every ended child, adopted orphans too, or they would count as processes."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == process.pid:
                process.returncode = os.waitstatus_to_exitcode(ended[1])


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _lower(kind: int, limit: int) -> None:
    with suppress(ValueError):  # it is lower already
        resource.setrlimit(kind, (limit, limit))


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    with ExitStack() as cleanup:
        if job["isolated"]:
            import ctypes

            # If the machine runs out of memory, the sandbox goes before the worker.
            Path("/proc/self/oom_score_adj").write_text("1000")
            # The code has the same user id, and could otherwise rewrite this process's memory.
            ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only signals it handles
        else:
            os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        os.environ["HOME"] = str(Path.cwd())
        report = Run(job, cleanup).report()
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
