"""Handloom as shipped: the local server, which syncs every append, the projector and the nodes."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import nats

from handloom.bus.local.server import local_server
from handloom.teams.loading import load
from handloom_contracts.subjects import Subjects
from tests.benchmarks import work
from tests.benchmarks.processes import PROGRAMS, Driver, bytes_in, driver, running

COMMAND = PROGRAMS / "handloom"
TEAMS = Path(__file__).with_name("teams")


class Deployment:
    def __init__(self, folder: Path, team: str, url: str, env: dict[str, str]) -> None:
        self.folder, self._url = folder, url
        self.data = folder / "data"
        self._file = TEAMS / f"{team}.py"
        self._services = load(str(self._file)).app.services()
        self._env = {"NATS_URL": url, "HANDLOOM_DATA": str(self.data)} | env

    def command(self, *arguments, **options) -> AbstractContextManager[subprocess.Popen]:
        return running([COMMAND, *arguments], self.folder, self._env, **options)

    @contextmanager
    def workers(self) -> Iterator[list[subprocess.Popen]]:
        """One process for each node."""
        with ExitStack() as stack:
            serve = ("serve", self._file, "--only")
            yield [stack.enter_context(self.command(*serve, name)) for name in self._services]

    @contextmanager
    def driver(self, replicas: int = 1) -> Iterator[Driver]:
        """A client, once the projector answers and every node has that many replicas."""
        with driver(sys.executable, "handloom", self.folder, self._env) as client:
            client.do("call", method="ready", replicas=replicas)
            yield client

    def stored_bytes(self) -> int:
        """The server's store. The projector's file is a copy that can be thrown away."""
        return bytes_in(self.data / "nats" / "jetstream")

    def appends(self) -> int:
        async def count() -> int:
            async with await nats.connect(self._url.split(",")) as connection:
                info = await connection.jetstream().stream_info(Subjects("default").store("events"))
            return info.state.messages

        return asyncio.run(count())


@contextmanager
def server(folder: Path, team: str, start_nats=local_server, **env: str) -> Iterator[Deployment]:
    """The server and the projector, with no workers yet."""
    with start_nats(folder / "data") as url:
        site = Deployment(folder, team, url, env)
        with site.command("projector") as projector:
            yield site
            work.expect("the projector's exit code", projector.poll(), None)


class Handloom:
    """The contestant. See `Peer` for what a workload asks of one."""

    is_one_process = False
    sdk_style = "raw"

    def choose(self, worker: str) -> str:
        return json.dumps({"next": worker, "brief": "", "reason": ""})

    @contextmanager
    def start(
        self, folder: Path, team: str, provider_url: str | None = None, **env: str
    ) -> Iterator[Deployment]:
        if provider_url:
            env["HANDLOOM_SCRIPTED_PROVIDER"] = provider_url
        with server(folder, team, **env) as site, site.workers():
            yield site
