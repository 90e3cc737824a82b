# Written by `python -m tests.client.stub` from client.py. Do not edit.
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, Unpack, overload

from anyio.from_thread import BlockingPortal

from handloom.bus.parked import ParkedEvent
from handloom.bus.registry import Deployment, Replica
from handloom.client.agents import AgentStatus
from handloom.client.backups.file import Summary
from handloom.client.client import Client
from handloom.client.controls import Role
from handloom.client.following import News
from handloom.client.history.copying import Copy
from handloom.client.history.erasing import Erasure, UserErasure
from handloom.client.history.exports import Source
from handloom.client.inspection import Snapshot
from handloom.client.prompts import ModelCall
from handloom.client.releases import ReleaseStatus
from handloom.client.starting import RunOptions
from handloom.core.views.requests import Request
from handloom.core.views.results import Result
from handloom.core.views.user.items import UserItem, UserThread
from handloom.core.views.waits import Wait
from handloom.settings import Settings
from handloom.teams.member import Member
from handloom_contracts.costs import Costs
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.memory import MemoryEntry
from handloom_contracts.messages import File
from handloom_contracts.queries import (
    Page,
    RunSummary,
    ThreadStatus,
    ThreadSummary,
)
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.schedules import ScheduleStatus
from handloom_contracts.topology import Budget

class BlockingClient:
    """Get one from `with handloom.connect() as client`."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def ready(self) -> bool:
        """Whether NATS is connected, and writes are not known to be failing."""

    @property
    def closed(self) -> str | None:
        """Why the connection has closed for good. None while it is open, or may reconnect."""

    def start(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Started:
        """Returns once the request is stored. The run then needs nothing of this process."""

    def submit(self, request: StartRequest, traceparent: str | None = None) -> Started:
        """Like `start`, for a request that is already built."""

    def thread_for(self, request: StartRequest) -> str | None:
        """The thread that `submit` will use. None if the request has neither of its ids."""

    def run(self, team: str | Member, task: Any, **options: Unpack[RunOptions]) -> Result:
        """Starts a run and waits until it ends, or must wait for a person."""

    def result(self, thread_id: str, run_id: str | None = None, *, wait: bool = False) -> Result:
        """Of that run, or the thread's latest. With `wait`, it also waits for people to answer."""

    @overload
    def stream(
        self, thread_id: str, run_id: str | None = None, *, wait: bool = False, after: int = 0
    ) -> Iterator[News]: ...
    @overload
    def stream(
        self,
        thread_id: str,
        run_id: str | None = None,
        *,
        wait: bool = False,
        after: int = 0,
        view: Literal["user"],
    ) -> Iterator[UserItem]: ...
    @overload
    def follow(self, thread_id: str, after: int = 0) -> Iterator[News]: ...
    @overload
    def follow(
        self, thread_id: str, after: int = 0, *, view: Literal["user"]
    ) -> Iterator[UserItem]: ...
    def user_view(self, thread_id: str) -> UserThread:
        """The whole thread as its user may see it."""

    def approve(
        self,
        thread_id: str,
        request_id: str,
        arguments: dict[str, Any] | None = None,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Lets a call run, with other `arguments` if given. One of unknown outcome runs again."""

    def reject(
        self,
        thread_id: str,
        request_id: str,
        reason: str = "",
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Fails the call, and tells the model why."""

    def resolve(
        self,
        thread_id: str,
        request_id: str,
        answer: Any,
        *,
        by: str | None = None,
        role: Role = "staff",
    ) -> Started:
        """Answers a question, or supplies the result of a call whose outcome is unknown."""

    def cancel(self, thread_id: str, run_id: str | None = None, detail: str = "") -> Started:
        """Ends the run now. Calls in flight are interrupted, and partial text is kept."""

    def stop(self, thread_id: str, run_id: str | None = None) -> Started:
        """Ends the run once the current turn has finished."""

    def retry(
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

    def signal(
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

    def withdraw(self, thread_id: str, request_id: str, *, by: str | None = None) -> None:
        """Takes back a call that is pending in the background. It is never made."""

    def file(self, thread_id: str, file_id: str) -> File:
        """A file that one of the thread's tools or functions made."""

    def schedules(self) -> list[ScheduleStatus]:
        """Those that each app's current release declares."""

    def pause_schedule(self, name: str, *, app: str | None = None) -> ScheduleStatus:
        """Starts no more runs until it is resumed. `app` tells apart schedules of one name."""

    def resume_schedule(self, name: str, *, app: str | None = None) -> ScheduleStatus:
        """Goes on from the next tick. Those that passed meanwhile get no run."""

    def run_schedule(self, name: str, *, app: str | None = None) -> Started:
        """Starts a run now, even if the schedule is paused."""

    def renew_secrets(
        self,
        thread_id: str,
        secrets: Mapping[str, str],
        run_id: str | None = None,
        *,
        readers: Sequence[str] = (),
    ) -> None:
        """Replaces these secrets in that run, or in each of the thread's that still holds any."""

    def memory_get(
        self, user: str, key: str, default: Any = None, *, app: str | None = None
    ) -> Any:
        """The key's value, or `default`."""

    def memory_put(self, user: str, key: str, value: Any, *, app: str | None = None) -> None:
        """Stores a value in place of the key's last one."""

    def memory_delete(self, user: str, key: str, *, app: str | None = None) -> None:
        """Removes the entry, if there is one, and overwrites it on disk."""

    def memory_search(
        self, user: str, query: str = "", limit: int = 10, *, app: str | None = None
    ) -> list[MemoryEntry]:
        """The entries that have words of the query, best first. With no query, the newest."""

    def fork(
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

    def export_lines(self, thread_id: str) -> Iterator[bytes]:
        """The thread as JSON Lines, large values included. Each line ends in a newline."""

    def export(self, thread_id: str, path: str | os.PathLike[str]) -> None:
        """Writes the thread to a file, which `import_thread` and `replay` read."""

    def import_thread(
        self, source: Source, new_thread_id: str | None = None, *, effects: bool = False
    ) -> Copy:
        """Makes an export a live thread, under its own id by default. Repeated, it counts once.

        Under a new id it is a fork, and asks first unless `effects` is true. Under its own id it
        has moved, and asks first only if it did before.
        """

    def erase(self, thread_id: str) -> Erasure:
        """Overwrites the thread's content for good, and ends its run. Its id stays taken."""

    def erase_user(self, user: str) -> UserErasure:
        """Erases every thread that the person owns, and their memory and secrets."""

    def backup(self, path: str | os.PathLike[str]) -> Summary:
        """Writes the tenant as it was at one moment. Runs go on meanwhile."""

    def restore(self, path: str | os.PathLike[str]) -> Summary:
        """Fills an empty tenant from a backup. If it is cut off, repeat it."""

    def events(self, thread_id: str, after: int = 0) -> Iterator[Event[Fact]]:
        """The stored events past position `after`, with their large values loaded."""

    def snapshot(self, thread_id: str, position: int | None = None) -> Snapshot:
        """The thread now, or just after the event at `position`."""

    def requests(self, thread_id: str) -> list[Request]:
        """What the thread is asking people, oldest first."""

    def prompt(self, thread_id: str, position: int | None = None) -> ModelCall:
        """What a model was sent for the `model_started` event at `position`, and what came back.

        By default, for the thread's last call.
        """

    def why(self, thread_id: str) -> list[Wait]:
        """What the thread is waiting for. Empty if it has nothing to do."""

    def agents(self) -> list[AgentStatus]:
        """Each deployed node's replicas and backlog."""

    def releases(self, app: str | None = None) -> list[ReleaseStatus]:
        """Each app's releases, newest first, with their replicas and open runs."""

    def promote(self, app: str, release: str) -> None:
        """Sends the app's new runs to this release. Each of its nodes must have a replica."""

    def team(self, name: str) -> Deployment:
        """A deployed team, with its app and its shape."""

    def teams(self) -> list[Deployment]:
        """Every team that has been deployed."""

    def replicas(self) -> list[Replica]:
        """The worker processes that are live, each with the nodes that it serves."""

    def parked(self, by: str | None = None) -> list[ParkedEvent]:
        """The events that workers, the projector or subscriptions have set aside."""

    def threads(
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

    def runs(self, thread_id: str) -> list[RunSummary]:
        """A thread's runs, oldest first."""

    def costs(
        self, by: str | Sequence[str] = (), *, since: date | None = None, until: date | None = None
    ) -> Costs:
        """What model calls have cost, by user, team, agent, model, release, day or a label."""

    def forks(self, thread_id: str) -> list[ThreadSummary]:
        """The threads that hold copies of this one's events: its forks, and theirs."""

    def inbox(
        self,
        *,
        approver: str | None = None,
        user: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Request]:
        """What all threads are asking people, oldest first, or only one role or one owner."""
