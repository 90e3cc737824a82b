"""The processes of a measurement, and what they cost."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
PROGRAMS = Path(sys.executable).parent

# Nothing else is inherited, so no key, proxy or exporter of the caller's shell takes part.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "PYTHONPATH": str(ROOT),
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


@contextmanager
def running(
    command: list, folder: Path, env: dict | None = None, stop=signal.SIGTERM, **options
) -> Iterator[subprocess.Popen]:
    """Runs in `folder`, where no `.env` file is, and logs there."""
    with (folder / "output.log").open("a") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | options
        process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | (env or {}), **options)
    with process:
        try:
            yield process
        finally:
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


class Driver:
    """The near end of `driver.py`."""

    def __init__(self, process: subprocess.Popen) -> None:
        self._process = process

    def send(self, job: str, **arguments) -> None:
        print(json.dumps([job, arguments]), file=self._process.stdin, flush=True)

    def receive(self):
        if line := self._process.stdout.readline():
            return json.loads(line)
        raise RuntimeError("The driver stopped.")

    def do(self, job: str, **arguments):
        self.send(job, **arguments)
        return self.receive()


@contextmanager
def driver(
    python: Path | str, module: str, folder: Path, env: dict | None = None, **options
) -> Iterator[Driver]:
    command = [python, "-m", "tests.benchmarks.driver", module, json.dumps(options)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(command, folder, env, **pipes) as process:
        near_end = Driver(process)
        near_end.receive()
        yield near_end


def cpu_seconds() -> float:
    """Of everything that this process has started, servers and ended processes included."""
    harness = psutil.Process()
    total = sum(harness.cpu_times()[2:4])
    for process in harness.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def wait_for(what: str, condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.01)


def answers(port: int, path: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(f"http://127.0.0.1:{port}/{path}", trust_env=False).is_success
    return False


def wait_until_idle() -> None:
    """Lets work that trails a run, such as the projector's, be charged to that run."""

    def is_idle() -> bool:
        before = cpu_seconds()
        time.sleep(0.3)  # longer than the projector waits between its reads
        return cpu_seconds() - before < 0.035

    wait_for("the processes to rest", is_idle)


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
