"""A new Postgres on loopback, which syncs every commit."""

import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import tools
from tests.benchmarks.processes import ENVIRONMENT, running, wait_for
from tests.support.ports import free_port

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    # Roomier than the defaults, so that no checkpoint or eviction slows a peer.
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "max_connections": 500,
}


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """Yields the URL of an empty database."""
    programs, home, password = tools.postgres(), folder / "postgres", secrets.token_hex()
    home.mkdir(mode=0o700)
    (home / "password").write_text(password)
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    if user:
        shutil.chown(home, user)
    initdb = [programs / "initdb", "--username=bench", "--pwfile=password", "--auth=scram-sha-256"]
    initdb += ["--encoding=UTF8", "--locale=C", "--no-data-checksums", "data"]
    subprocess.run(
        initdb, cwd=home, env=ENVIRONMENT, user=user, stdout=subprocess.DEVNULL, check=True
    )
    port = free_port()
    settings = [f"--{name}={value}" for name, value in (_SETTINGS | {"port": port}).items()]
    command = [programs / "postgres", "-D", home / "data", *settings]
    # SIGQUIT skips the last checkpoint, of data that is about to be deleted.
    with running(command, folder, stop=signal.SIGQUIT, user=user):
        url = f"postgresql://bench:{password}@127.0.0.1:{port}/postgres"
        is_ready = [programs / "pg_isready", "--quiet", "--dbname", url]
        wait_for("Postgres", lambda: subprocess.call(is_ready, env=ENVIRONMENT) == 0, 30)
        yield url


def stored_bytes(url: str) -> int:
    """Tables and indexes, without the write-ahead log."""
    query = "SELECT pg_database_size(current_database())"
    psql = [tools.postgres() / "psql", "-XAtc", query, url]
    return int(subprocess.check_output(psql, env=ENVIRONMENT))
