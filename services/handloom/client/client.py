"""The client. Each method is a call to a plain function, in the module that does that job."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, Unpack, overload

from handloom.bus.parked import ParkedEvent
from handloom.bus.registry import Deployment, Replica
from handloom.client import (
    agents,
    controls,
    costs,
    files,
    inspection,
    listing,
    prompts,
    releases,
    runs,
    schedules,
    signals,
    starting,
    user_view,
)
from handloom.client.agents import AgentStatus
from handloom.client.backups import restoring, saving
from handloom.client.backups.file import Summary
from handloom.client.controls import Role
from handloom.client.following import News
from handloom.client.history import erasing, exports, forking
from handloom.client.history.copying import Copy
from handloom.client.history.erasing import Erasure, UserErasure
from handloom.client.history.exports import Source
from handloom.client.inspection import Snapshot
from handloom.client.memory import memory_of
from handloom.client.prompts import ModelCall
from handloom.client.releases import ReleaseStatus
from handloom.client.secrets import renew
from handloom.client.starting import RunOptions
from handloom.client.threads import checked_id
from handloom.core.views.requests import Request
from handloom.core.views.results import Result
from handloom.core.views.user.items import UserItem, UserThread
from handloom.core.views.waits import Wait
from handloom.engine.engine import Engine
from handloom.settings import Settings
from handloom.teams.member import Member
from handloom.telemetry import current_traceparent
from handloom_contracts.costs import Costs
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.memory import MemoryEntry
from handloom_contracts.messages import File
from handloom_contracts.queries import (
    Page,
    RunsQuery,
    RunSummary,
    ThreadsQuery,
    ThreadStatus,
    ThreadSummary,
)
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.schedules import ScheduleStatus
from handloom_contracts.topology import Budget


class Client:
    """Get one from `async with handloom.connect() as client`."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.bus = engine, engine.bus

    @property
    def settings(self) -> Settings:
        return self.bus.settings

    @property
    def ready(self) -> bool:
        """Whether NATS is connected, and writes are not known to be failing."""
        return self.bus.ready

    @property
    def closed(self) -> str | None:
        """Why the connection has closed for good. None while it is open, or may reconnect."""
        return str(self.bus.nats.last_error) if self.bus.nats.is_closed else None

    # Starting a run, and following it.

    async def start(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Started:
        """Returns once the request is stored. The run then needs nothing of this process."""
        traceparent = options.pop("traceparent", None)
        return await self.submit(starting.start_request(team, task, options), traceparent)

    async def submit(self, request: StartRequest, traceparent: str | None = None) -> Started:
        """Like `start`, for a request that is already built."""
        return await starting.submit(self.engine, request, traceparent or current_traceparent())

    async def thread_for(self, request: StartRequest) -> str | None:
        """The thread that `submit` will use. None if the request has neither of its ids."""
        return await starting.thread_for(self.engine, request)

    async def run(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Result:
        """Starts a run and waits until it ends, or must wait for a person."""
        started = await self.start(team, task, **options)
        return await self.result(started.thread_id, started.run_id)

    async def result(
        self, thread_id: str, run_id: str | None = None, *, wait: bool = False
    ) -> Result:
        """Of that run, or the thread's latest. With `wait`, it also waits for people to answer."""
        return await runs.result(self.engine, thread_id, run_id, wait)

    @overload
    def stream(
        self, thread_id: str, run_id: str | None = None, *, wait: bool = False, after: int = 0
    ) -> AsyncGenerator[News]: ...

    @overload
    def stream(
        self,
        thread_id: str,
        run_id: str | None = None,
        *,
        wait: bool = False,
        after: int = 0,
        view: Literal["user"],
    ) -> AsyncGenerator[UserItem]: ...

    def stream(
        self,
        thread_id: str,
        run_id: str | None = None,
        *,
        wait: bool = False,
        after: int = 0,
        view: Literal["user"] | None = None,
    ) -> AsyncGenerator[News] | AsyncGenerator[UserItem]:
        """The run's events past `after`, and its text as it is written, until it ends or waits.

        With `view="user"`, it gives only what the thread's user may see.
        """
        stream = user_view.stream if user_view.is_chosen(view) else runs.stream
        return stream(self.engine, thread_id, run_id, wait, after)

    @overload
    def follow(self, thread_id: str, after: int = 0) -> AsyncGenerator[News]: ...

    @overload
    def follow(
        self, thread_id: str, after: int = 0, *, view: Literal["user"]
    ) -> AsyncGenerator[UserItem]: ...

    def follow(
        self, thread_id: str, after: int = 0, *, view: Literal["user"] | None = None
    ) -> AsyncGenerator[News] | AsyncGenerator[UserItem]:
        """Like `stream`, but every event of the thread past position `after`, without end."""
        follow = user_view.follow if user_view.is_chosen(view) else runs.follow
        return follow(self.engine, thread_id, after)

    async def user_view(self, thread_id: str) -> UserThread:
        """The whole thread as its user may see it."""
        return await user_view.whole(self.engine, thread_id)

    # Answering, ending and retrying. `by` says who answered: by default, this process's user.

    async def approve(
        self,
        thread_id: str,
        request_id: str,
        arguments: dict[str, Any] | None = None,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Lets a call run, with other `arguments` if given. One of unknown outcome runs again."""
        return await controls.answer(
            self.engine, thread_id, request_id, "approve", arguments, by, role
        )

    async def reject(
        self,
        thread_id: str,
        request_id: str,
        reason: str = "",
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Fails the call, and tells the model why."""
        return await controls.answer(
            self.engine, thread_id, request_id, "reject", reason or None, by, role
        )

    async def resolve(
        self,
        thread_id: str,
        request_id: str,
        answer: Any,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Answers a question, or supplies the result of a call whose outcome is unknown."""
        return await controls.answer(self.engine, thread_id, request_id, "reply", answer, by, role)

    async def cancel(self, thread_id: str, run_id: str | None = None, detail: str = "") -> Started:
        """Ends the run now. Calls in flight are interrupted, and partial text is kept."""
        return await controls.cancel(self.engine, thread_id, run_id, detail)

    async def stop(self, thread_id: str, run_id: str | None = None) -> Started:
        """Ends the run once the current turn has finished."""
        return await controls.stop(self.engine, thread_id, run_id)

    async def retry(
        self,
        thread_id: str,
        budget: Budget | None = None,
        *,
        team: str | None = None,
        limits: Mapping[str, int] | None = None,
        max_steps: int | None = None,
    ) -> Started:
        """Continues the thread's failed or incomplete run from where it stopped.

        `budget` replaces the limits that it sets, in the outermost team or in the nested `team`.
        `limits` are new turn limits, by the name of a team or an agent.
        """
        return await controls.retry(
            self.engine,
            thread_id,
            budget=budget,
            team=team,
            limits=limits or {},
            max_steps=max_steps,
        )

    # Signals, pending calls, files and schedules.

    async def signal(
        self,
        thread_id: str,
        name: str,
        data: Any = None,
        *,
        id: str | None = None,
        run_id: str | None = None,
    ) -> Started:
        """Gives news to the run under way, or to `run_id`. It is kept until the run waits for it.

        With `id`, a signal that is repeated counts once.
        """
        return await signals.signal(self.engine, thread_id, name, data, id, run_id)

    async def withdraw(self, thread_id: str, request_id: str, *, by: str | None = None) -> None:
        """Takes back a call that is pending in the background. It is never made."""
        await signals.withdraw(self.engine, thread_id, request_id, by)

    async def file(self, thread_id: str, file_id: str) -> File:
        """A file that one of the thread's tools or functions made."""
        return await files.file(self.engine, thread_id, file_id)

    async def schedules(self) -> list[ScheduleStatus]:
        """Those that each app's current release declares."""
        return await schedules.statuses(self.bus)

    async def pause_schedule(self, name: str, *, app: str | None = None) -> ScheduleStatus:
        """Starts no more runs until it is resumed. `app` tells apart schedules of one name."""
        return await schedules.pause(self.bus, name, app)

    async def resume_schedule(self, name: str, *, app: str | None = None) -> ScheduleStatus:
        """Goes on from the next tick. Those that passed meanwhile get no run."""
        return await schedules.resume(self.bus, name, app)

    async def run_schedule(self, name: str, *, app: str | None = None) -> Started:
        """Starts a run now, even if the schedule is paused."""
        return await schedules.run_now(self.engine, name, app)

    async def renew_secrets(
        self,
        thread_id: str,
        secrets: Mapping[str, str],
        run_id: str | None = None,
        *,
        readers: Sequence[str] = (),
    ) -> None:
        """Replaces these secrets in that run, or in each of the thread's that still holds any."""
        await renew(self.engine, thread_id, secrets, run_id, readers)

    # What an app remembers of a user. `app` may be left out in a tenant that has only one.

    async def memory_get(
        self, user: str, key: str, default: Any = None, *, app: str | None = None
    ) -> Any:
        """The key's value, or `default`."""
        return await (await memory_of(self.bus, user, app)).get(key, default)

    async def memory_put(self, user: str, key: str, value: Any, *, app: str | None = None) -> None:
        """Stores a value in place of the key's last one."""
        await (await memory_of(self.bus, user, app)).put(key, value)

    async def memory_delete(self, user: str, key: str, *, app: str | None = None) -> None:
        """Removes the entry, if there is one, and overwrites it on disk."""
        await (await memory_of(self.bus, user, app)).delete(key)

    async def memory_search(
        self, user: str, query: str = "", limit: int = 10, *, app: str | None = None
    ) -> list[MemoryEntry]:
        """The entries that have words of the query, best first. With no query, the newest."""
        return await (await memory_of(self.bus, user, app)).search(query, limit)

    # History.

    async def fork(
        self,
        thread_id: str,
        position: int | None = None,
        new_thread_id: str | None = None,
        *,
        effects: bool = False,
    ) -> Copy:
        """A new thread that goes on from just after the event at `position`, or from the end.

        With `new_thread_id`, a fork that is repeated counts once. It asks staff before each call
        that may have an effect, unless `effects` is true.
        """
        return await forking.fork(self.engine, thread_id, position, new_thread_id, effects)

    def export_lines(self, thread_id: str) -> AsyncGenerator[bytes]:
        """The thread as JSON Lines, large values included. Each line ends in a newline."""
        return exports.export_lines(self.engine, thread_id)

    async def export(self, thread_id: str, path: str | os.PathLike[str]) -> None:
        """Writes the thread to a file, which `import_thread` and `replay` read."""
        await exports.export(self.engine, thread_id, path)

    async def import_thread(
        self, source: Source, new_thread_id: str | None = None, *, effects: bool = False
    ) -> Copy:
        """Makes an export a live thread, under its own id by default. Repeated, it counts once.

        Under a new id it is a fork, and asks first unless `effects` is true. Under its own id it
        has moved, and asks first only if it did before.
        """
        return await forking.import_thread(self.engine, source, new_thread_id, effects)

    async def erase(self, thread_id: str) -> Erasure:
        """Overwrites the thread's content for good, and ends its run. Its id stays taken."""
        return await erasing.erase(self.engine, thread_id)

    async def erase_user(self, user: str) -> UserErasure:
        """Erases every thread that the person owns, and their memory and secrets."""
        return await erasing.erase_user(self.engine, user)

    async def backup(self, path: str | os.PathLike[str]) -> Summary:
        """Writes the tenant as it was at one moment. Runs go on meanwhile."""
        return await saving.save(self.bus, path)

    async def restore(self, path: str | os.PathLike[str]) -> Summary:
        """Fills an empty tenant from a backup. If it is cut off, repeat it."""
        return await restoring.restore(self.engine, path)

    # Looking at a thread or the deployment. None of these needs the projector.

    def events(self, thread_id: str, after: int = 0) -> AsyncGenerator[Event[Fact]]:
        """The stored events past position `after`, with their large values loaded."""
        return inspection.events(self.engine, thread_id, after)

    async def snapshot(self, thread_id: str, position: int | None = None) -> Snapshot:
        """The thread now, or just after the event at `position`."""
        return await inspection.snapshot(self.engine, thread_id, position)

    async def requests(self, thread_id: str) -> list[Request]:
        """What the thread is asking people, oldest first."""
        return await inspection.requests(self.engine, thread_id)

    async def prompt(self, thread_id: str, position: int | None = None) -> ModelCall:
        """What a model was sent for the `model_started` event at `position`, and what came back.

        By default, for the thread's last call.
        """
        return await prompts.model_call(self.engine, thread_id, position)

    async def why(self, thread_id: str) -> list[Wait]:
        """What the thread is waiting for. Empty if it has nothing to do."""
        return await inspection.why(self.engine, thread_id)

    async def agents(self) -> list[AgentStatus]:
        """Each deployed node's replicas and backlog."""
        return await agents.statuses(self.bus)

    async def releases(self, app: str | None = None) -> list[ReleaseStatus]:
        """Each app's releases, newest first, with their replicas and open runs."""
        return await releases.statuses(self.bus, app)

    async def promote(self, app: str, release: str) -> None:
        """Sends the app's new runs to this release. Each of its nodes must have a replica."""
        await releases.promote(self.bus, app, release)

    async def team(self, name: str) -> Deployment:
        """A deployed team, with its app and its shape."""
        return await self.bus.registry.team(name)

    async def teams(self) -> list[Deployment]:
        """Every team that has been deployed."""
        return await self.bus.registry.teams()

    async def replicas(self) -> list[Replica]:
        """The worker processes that are live, each with the nodes that it serves."""
        return await self.bus.registry.replicas()

    async def parked(self, by: str | None = None) -> list[ParkedEvent]:
        """The events that workers, the projector or subscriptions have set aside."""
        return await self.bus.parked.all(by)

    # Lists across threads. These ask the projector.

    async def threads(
        self,
        *,
        status: ThreadStatus | None = None,
        team: str | None = None,
        search: str | None = None,
        forked_from: str | None = None,
        finished_before: datetime | None = None,
        user: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[ThreadSummary]:
        """Newest first. `search` is plain text to find in a thread's title or id."""
        return await listing.threads(
            self.bus,
            labels,
            user=user,
            status=status,
            team=team,
            search=search,
            forked_from=forked_from,
            finished_before=finished_before,
            limit=limit,
            cursor=cursor,
        )

    async def runs(self, thread_id: str) -> list[RunSummary]:
        """A thread's runs, oldest first."""
        return await listing.ask_all(
            self.bus, Page[RunSummary], RunsQuery, thread_id=checked_id(thread_id)
        )

    async def costs(
        self, by: str | Sequence[str] = (), *, since: date | None = None, until: date | None = None
    ) -> Costs:
        """What model calls have cost, by user, team, agent, model, release, day or a label."""
        return await costs.costs(self.bus, by, since, until)

    async def forks(self, thread_id: str) -> list[ThreadSummary]:
        """The threads that hold copies of this one's events: its forks, and theirs."""
        return await listing.ask_all(
            self.bus, Page[ThreadSummary], ThreadsQuery, forked_from=checked_id(thread_id)
        )

    async def inbox(
        self,
        *,
        approver: str | None = None,
        user: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Request]:
        """What all threads are asking people, oldest first, or only one role or one owner."""
        roles = None if approver is None else [approver]
        return await listing.inbox(self.bus, limit, cursor, approver=roles, user=user)
