"""A whole deployment for one test: a private server, a scripted provider, a worker and a client."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, Unpack
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal

from handloom.bus.local.server import local_server
from handloom.client import BlockingClient, connect
from handloom.client.starting import RunOptions
from handloom.core.views.results import Result
from handloom.errors import UsageError
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.teams.member import Member, Node
from handloom.teams.schedule import Schedule
from handloom.teams.stand_ins import reached_by_url, stand_in
from handloom.testing.provider.script import Script
from handloom.testing.provider.server import ScriptedProvider
from handloom.testing.time_travel import time_travel
from handloom.tools.resources import Resource, Resources
from handloom.worker.service import Serving, hosting

_alone = threading.Lock()


class Harness:
    """Hosts a team for as long as the block lasts, with every model answered by `script`.

        with Harness(team, {"writer": ["Hello."]}) as harness:
            assert harness.run("Greet me.").output == "Hello."

    The script also answers for each `Remote`, as for an agent of that name. `remotes` are members
    to serve in their place instead, each as an app of its own. A `Remote` with a url is really
    called, unless `remotes` has an agent or a function of its name. `resources` replaces resources
    with values, and any other is opened. `schedules` fire only during `advance`.

    It points the process's environment at its own server and provider, so use one at a time.
    """

    def __init__(
        self,
        team: Member,
        script: Script | None = None,
        *,
        remotes: Sequence[Member] = (),
        resources: Mapping[Resource, object] | None = None,
        schedules: Sequence[Schedule] = (),
    ) -> None:
        self.team = team
        self._apps = _apps(team, remotes, schedules)
        for app in self._apps:
            app.resources = Resources(resources)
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
            for app in self._apps:
                hosted = hosting(app, Settings.read(), wait=0, scheduling=False)
                stack.enter_context(Serving(hosted))
            self._portal = stack.enter_context(start_blocking_portal())
            travel = self._portal.wrap_async_context_manager(time_travel(self._apps[0]))
            self._time = stack.enter_context(travel)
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

    @property
    def now(self) -> datetime:
        """The time as runs see it."""
        return self._time.now()

    def advance(self, duration: timedelta | float, *, patience: float = 5) -> None:
        """Moves time forward. What falls due on the way happens in order, and has come to rest.

        A step that writes nothing for `patience` real seconds counts as hung, and is left behind.
        """
        self._portal.call(self._time.advance, duration, patience)
        self._verify()

    def _verify(self) -> None:
        """Reports each fault once."""
        try:
            self.provider.verify()
        finally:
            self.provider.rejections.clear()
            self.provider.errors.clear()


def _apps(team: Member, remotes: Sequence[Member], schedules: Sequence[Schedule]) -> list[App]:
    """The team's own, and one for each remote member, at any depth."""
    apps = [App(getattr(team, "name", "app"), [team], schedules)]
    given = {member.name: member for member in remotes}
    unused = set(given)
    for app in apps:
        for name in given.keys() & reached_by_url(app):
            if not isinstance(node := given[name], Node):
                raise UsageError(f"Remote {name!r} has a url, so a team cannot stand in for it.")
            app.members[name] = app.nodes[name] = node
            unused.discard(name)
        for name in app.remotes:
            if all(other.name != name for other in apps):
                apps.append(App(name, [given.get(name) or stand_in(app, name)]))
                unused.discard(name)
    if unused:
        raise UsageError(f"{team.name!r} has no Remote({min(unused)!r}). Take it out of `remotes`.")
    return apps
