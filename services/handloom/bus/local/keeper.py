"""Knows who uses a local server, and stops it when the last of them leaves.

All of it rests on file locks, which the kernel drops when their holder dies, so neither a crash
nor a reboot leaves anything to clean up.

Each user also runs this file as a script: its keeper, which leaves on the user's behalf however
the user ends. A keeper imports only the standard library, to start fast and stay small.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_STOP_SECONDS = 10
# Bounded because some containers have no init that collects an orphan's exit status.
_REAP_SECONDS = 0.5


class Locks(NamedTuple):
    """One user's open lock files. They keep working if the folder is moved or deleted."""

    gate: int
    """Held while joining or leaving, so that those happen one at a time."""
    users: int
    """Shared by everyone who uses the server."""
    server: int
    """Held by the server's own process, whose id the file contains."""

    @contextmanager
    def turn(self) -> Iterator[None]:
        fcntl.flock(self.gate, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self.gate, fcntl.LOCK_UN)

    def server_is_running(self) -> bool:
        return _held_by_another(self.server)

    def server_pid(self) -> int | None:
        """The running server's id. None also in the moment before a new one has written it."""
        written = os.pread(self.server, 32, 0)
        return int(written) if written and self.server_is_running() else None

    def join(self) -> None:
        fcntl.flock(self.users, fcntl.LOCK_SH)

    def leave(self) -> None:
        """Stop being a user, and stop the server if no user is left. Safe to repeat."""
        with self.turn():
            fcntl.flock(self.users, fcntl.LOCK_UN)
            if not _held_by_another(self.users):
                self.stop_server()

    def stop_server(self) -> None:
        wait_until(lambda: self.server_pid() or not self.server_is_running(), _STOP_SECONDS)
        if (pid := self.server_pid()) is None:
            return
        for ending in (signal.SIGTERM, signal.SIGKILL):
            _signal(pid, ending)
            if wait_until(lambda: not self.server_is_running(), _STOP_SECONDS):
                break
        wait_until(lambda: not _signal(pid, 0), _REAP_SECONDS)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _held_by_another(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(lock, fcntl.LOCK_UN)
    return False


def _signal(pid: int, number: int) -> bool:
    """Whether there was such a process. macOS refuses signals to one that has just ended."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False


if __name__ == "__main__":
    # A signal meant for all of Handloom's processes ends the user, and that ends its keeper.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.buffer.read(1)  # returns when the user says goodbye or dies
    Locks(*map(int, sys.argv[1:])).leave()
