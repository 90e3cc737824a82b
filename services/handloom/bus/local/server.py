"""The NATS server that Handloom runs for itself: one per data folder, shared by all commands."""

import fcntl
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from handloom.bus.local import keeper
from handloom.bus.local.binary import find_binary
from handloom.bus.local.keeper import Locks, wait_until
from handloom.errors import UnavailableError, UsageError
from handloom.redaction import protect

# After a crash the server checks its whole store before it listens.
_START_SECONDS = 120
_ANY_PORT = -1
_ROOM_TO_RESTART = 4 << 20

# The server runs in its folder, so no path needs quoting here.
_CONFIG = """\
# Handloom writes this file anew at every start.
host: 127.0.0.1
port: {port}
authorization {{ token: "{token}" }}
jetstream {{ store_dir: ".", sync_interval: always }}
pid_file: "server.lock"
ports_file_dir: "."
"""


@contextmanager
def local_server(data: Path) -> Iterator[str]:
    """Start the server of `data`, or join the running one. Yields its URL, credential included.

    The server stops when its last user leaves this block or dies.
    """
    folder = data.absolute() / "nats"
    with ExitStack() as stack:
        try:
            _make_folder(folder)
            locks = stack.enter_context(_open_locks(folder))
            stack.enter_context(_keeper(locks))
            with locks.turn():
                locks.join()
                url = _running_url(folder, locks) or _start(folder, locks)
        except OSError as error:
            raise UsageError(
                f"Cannot run the local server in {data}: {error}. "
                "Set HANDLOOM_DATA to a folder that you can write to."
            ) from error
        yield url


def restart_if_room(data: Path, broken_since: float) -> bool:
    """NATS takes no more writes after its disk has filled, until it is started again."""
    folder = data.absolute() / "nats"
    if shutil.disk_usage(folder).free < _ROOM_TO_RESTART:
        return False
    with _open_locks(folder) as locks, locks.turn():
        # Another of its users may have been first.
        if os.fstat(locks.server).st_mtime > broken_since and locks.server_is_running():
            return False
        locks.stop_server()
        _start(folder, locks)
    return True


def _make_folder(folder: Path) -> None:
    data = folder.parent
    data.mkdir(parents=True, exist_ok=True)
    # A data folder that holds other things may be a project or a home, and is left as it is.
    for ours in [folder] if any(data.iterdir()) else [data, folder]:
        ours.mkdir(exist_ok=True)
        ours.chmod(0o700)
        _write(ours / ".gitignore", "*\n")


def _open_private(path: Path | str, flags: int = os.O_RDWR) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def _write(path: Path, text: str) -> None:
    with open(path, "w", opener=_open_private) as file:
        file.write(text)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""


@contextmanager
def _open_locks(folder: Path) -> Iterator[Locks]:
    locks = Locks(*(_open_private(folder / f"{name}.lock") for name in Locks._fields))
    try:
        yield locks
    finally:
        for lock in locks:
            os.close(lock)


@contextmanager
def _keeper(locks: Locks) -> Iterator[None]:
    """See to it that this user leaves: at the end of the block, or when this process dies."""
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", keeper.__file__, *map(str, locks)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=locks,
        start_new_session=True,
    )
    try:
        yield
    finally:
        process.communicate(b"\n")
        locks.leave()  # in case the keeper was killed


def _start(folder: Path, locks: Locks) -> str:
    binary = find_binary()
    if not _read(folder / "token"):
        _write(folder / "token", secrets.token_hex(24))
    # On the port used last, clients that outlived the previous server find this one.
    last_port = _read(folder / "port")
    for port in [int(last_port), _ANY_PORT] if last_port.isdecimal() else [_ANY_PORT]:
        _launch(binary, folder, port)
        if url := _running_url(folder, locks):
            _write(folder / "port", url.rpartition(":")[2])
            return url
    log = folder / "server.log"
    last_line = _read(log).rpartition("\n")[2]
    reason = re.sub(r"^\[\d+\] .*?\[[A-Z]{3}\] ", "", last_line) or "it gave no reason"
    raise UnavailableError(f"The local NATS server did not start: {reason}. See {log}.")


def _launch(binary: Path, folder: Path, port: int) -> None:
    _write(folder / "server.conf", _CONFIG.format(port=port, token=_read(folder / "token")))
    for stale in folder.glob("*.ports"):
        stale.unlink()
    with (
        open(folder / "server.lock", "w", opener=_open_private) as lock,
        open(folder / "server.log", "w", opener=_open_private) as log,
    ):
        # The server inherits this lock, which is therefore held exactly as long as it lives.
        fcntl.flock(lock, fcntl.LOCK_EX)
        server = subprocess.Popen(
            [binary, "--config", "server.conf"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            umask=0o077,
            start_new_session=True,  # out of reach of this terminal's Ctrl-C
        )
    # Another user may be the one to stop it, and it must not linger as a zombie then.
    threading.Thread(target=server.wait, name="nats-server", daemon=True).start()


def _running_url(folder: Path, locks: Locks) -> str | None:
    """Wait for a server that is still starting. None if there is none, or if it gave up."""
    if not wait_until(lambda: not locks.server_is_running() or _address(folder), _START_SECONDS):
        raise UnavailableError(
            f"The local NATS server is not ready after {_START_SECONDS} s. "
            f"See {folder / 'server.log'}."
        )
    if not (locks.server_is_running() and (address := _address(folder))):
        return None
    token = _read(folder / "token")
    protect(token)
    return f"nats://{token}@{address}"


def _address(folder: Path) -> str | None:
    """Where the server listens, from the file that it writes once it does."""
    for ports in folder.glob("*.ports"):
        with suppress(json.JSONDecodeError):  # it is being written
            return str(json.loads(_read(ports))["nats"][0]).removeprefix("nats://")
    return None
