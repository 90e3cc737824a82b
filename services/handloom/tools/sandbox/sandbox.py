"""Runs code that a model wrote, away from the worker's network, files and secrets."""

import asyncio
import inspect
import json
import math
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

from handloom.errors import UnavailableError, UsageError
from handloom.tools.sandbox import bubblewrap
from handloom.tools.sandbox.code_blocks import CodeBlock

Limit = Literal["time", "memory", "output", "processes"]

_MIB = 1024 * 1024
_LEAST_MEMORY = 16 * _MIB
_MAX_PROCESSES = 128
# How long the runner may take to start and to stop, before it counts as broken.
_GRACE_SECONDS = 10
_RUNNER = Path(__file__).with_name("runner.py")


@dataclass(frozen=True)
class Execution:
    """What came of running some code. Its text form is the reply that a model reads."""

    output: str
    """Standard output and standard error, in the order written."""
    exit_code: int
    """Of the last block that ran. As in a shell, a signal gives 128 plus its number."""
    limit: Limit | None = None
    """The limit that ended the code, if one did."""
    allowed: str = ""
    """The size of that limit, in words."""

    def __str__(self) -> str:
        status = f"Exit code: {self.exit_code}"
        if self.limit:
            status += f" (stopped at the limit on {self.limit}: {self.allowed})"
        return f"{status}\nOutput:\n{self.output}" if self.output else f"{status}\nNo output."


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Where code runs. Each limit covers all the blocks of one run together."""

    timeout: float = 60
    """Seconds."""
    memory: int = 512 * _MIB
    """Bytes, of processes and scratch files together."""
    max_output: int = 64 * 1024
    """Bytes."""
    unsafe_no_isolation: bool = False
    """Run without bubblewrap. The code can then read and reach all that the worker can."""
    _own_code: tuple[Path, ...] = field(
        default_factory=lambda: _callers_code(), init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise UsageError(f"A sandbox's timeout is in seconds, above 0, not {self.timeout!r}.")
        for name, least in (("memory", _LEAST_MEMORY), ("max_output", 1)):
            size = getattr(self, name)
            if not (isinstance(size, int) and size >= least):
                raise UsageError(
                    f"A sandbox's {name} is in whole bytes, at least {least:,}, not {size!r}."
                )
        # The text "false", as read from a variable, must not turn the isolation off.
        if not isinstance(self.unsafe_no_isolation, bool):
            raise UsageError(
                f"unsafe_no_isolation is True or False, not {self.unsafe_no_isolation!r}."
            )

    def check(self) -> None:
        """Raise a UsageError unless code can run on this machine. It blocks for one trial run."""
        trial = subprocess.run(
            self._command(), input=self._job([]), env=_environment(), capture_output=True
        )
        if trial.returncode:
            raise UsageError(
                f"The sandbox does not work here: {_reason(trial.stderr)}. It needs bubblewrap 0.8 "
                "or later and user namespaces; in a container, also a user other than root. "
                "Allow those, or pass Sandbox(unsafe_no_isolation=True) to run without."
            )

    async def run(self, blocks: Sequence[CodeBlock]) -> Execution:
        """Run `blocks` in one new scratch folder, in order, up to the first that fails.

        When this returns or is cancelled, nothing that the code started is left.
        """
        runner = await asyncio.create_subprocess_exec(
            *self._command(),
            env=_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        stdin, stdout, stderr = cast("Any", (runner.stdin, runner.stdout, runner.stderr))
        try:
            stdin.write(self._job(blocks))
            async with asyncio.timeout(self.timeout + _GRACE_SECONDS):
                report, complaint = await asyncio.gather(stdout.read(), stderr.read())
        except TimeoutError:
            report, complaint = b"", b"it stopped answering"
        finally:
            stdin.close()
            await _end(runner)
        if runner.returncode or not report:
            await asyncio.to_thread(self.check)
            raise UnavailableError(f"The sandbox failed: {_reason(complaint)}. Try again.")
        fields = json.loads(report)
        return Execution(**fields, allowed=self._allowed(fields["limit"]))

    def _command(self) -> list[str]:
        runner = [sys.executable, "-I", "-S", "-c", _RUNNER.read_text()]
        return (
            runner
            if self.unsafe_no_isolation
            else bubblewrap.isolate(runner, self.memory, self._own_code)
        )

    def _job(self, blocks: Sequence[CodeBlock]) -> bytes:
        job = {
            "blocks": [asdict(block) for block in blocks],
            "timeout": self.timeout,
            "memory": self.memory,
            "max_output": self.max_output,
            "max_processes": _MAX_PROCESSES,
            "isolated": not self.unsafe_no_isolation,
            "writable": bubblewrap.WRITABLE,
        }
        return json.dumps(job).encode() + b"\n"

    def _allowed(self, limit: Limit | None) -> str:
        return {
            "time": f"{self.timeout:g} s",
            "memory": f"{self.memory / _MIB:g} MiB, files included",
            "output": f"{self.max_output:,} bytes",
            "processes": f"{_MAX_PROCESSES}, threads included",
            None: "",
        }[limit]


def _callers_code() -> tuple[Path, ...]:
    """The package or module that declares the sandbox. It may be installed among the libraries."""
    frame = inspect.currentframe()
    while frame:
        package = frame.f_globals.get("__package__") or frame.f_globals.get("__name__", "")
        if (top := package.partition(".")[0]) not in ("handloom", "dataclasses"):
            module = sys.modules.get(top)
            files = [getattr(module, name, None) for name in ("__file__", "__cached__")]
            return tuple(map(Path, getattr(module, "__path__", filter(None, files))))
        frame = frame.f_back
    return ()


def _environment() -> dict[str, str]:
    return {
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",  # Code that is killed at a limit cannot flush its output.
    }


async def _end(runner: asyncio.subprocess.Process) -> None:
    """Closing its input tells the runner to clean up and exit. Kill it only if it does not."""
    with suppress(TimeoutError):
        await asyncio.wait_for(runner.wait(), _GRACE_SECONDS)
    if runner.returncode is None:
        os.killpg(runner.pid, signal.SIGKILL)
        await runner.wait()


def _reason(stderr: bytes) -> str:
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return last_line.rstrip(".") or "it was killed"
