"""A whole deployment for one test: a private server, a scripted provider, a worker and a client."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, Unpack
from unittest.mock import patch

from handloom.bus.local.server import local_server
from handloom.client import BlockingClient, connect
from handloom.client.starting import RunOptions
from handloom.core.views.results import Result
from handloom.errors import UsageError
from handloom.teams.member import Member
from handloom.testing.provider.script import Script
from handloom.testing.provider.server import ScriptedProvider
from handloom.worker import serve

_alone = threading.Lock()


class Harness:
    """Hosts a team for as long as the block lasts, with every model answered by `script`.

        with Harness(team, {"writer": ["Hello."]}) as harness:
            assert harness.run("Greet me.").output == "Hello."

    It points the process's environment at its own server and provider, so use one at a time.
    """

    def __init__(self, team: Member, script: Script | None = None) -> None:
        self.team = team
        self.provider = ScriptedProvider(script)
        self._client: BlockingClient | None = None
        self._running = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not _alone.acquire(blocking=False):
                raise UsageError("Another Harness is running in this process. Close it first.")
            stack.callback(_alone.release)
            data = stack.enter_context(TemporaryDirectory(prefix="handloom-"))
            url = stack.enter_context(local_server(Path(data)))
            stack.enter_context(self.provider)
            # A developer's own settings may name a real deployment.
            kept = {k: v for k, v in os.environ.items() if not k.startswith(("NATS_", "HANDLOOM_"))}
            ours = {"NATS_URL": url, "HANDLOOM_DATA": data, "HANDLOOM_DRAIN": "0"}
            stack.enter_context(patch.dict(os.environ, kept | ours | self.provider.env, clear=True))
            stack.enter_context(serve(self.team))
            self._client = stack.enter_context(connect())
            self._running = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._client = None
        self._running.close()
        if kind is None:
            self._verify()

    @property
    def client(self) -> BlockingClient:
        """For all that `run` does not do: approvals, cancelling, events and the rest."""
        if self._client is None:
            raise UsageError("The harness is not running. Use `with Harness(team) as harness`.")
        return self._client

    def run(self, task: Any, **options: Unpack[RunOptions]) -> Result:
        """Raises AssertionError if a model request was malformed, or the script had no answer."""
        result = self.client.run(self.team, task, **options)
        self._verify()
        return result

    def _verify(self) -> None:
        """Reports each fault once."""
        try:
            self.provider.verify()
        finally:
            self.provider.rejections.clear()
            self.provider.errors.clear()
