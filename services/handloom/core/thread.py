"""A thread and its run, as `fold` gives them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from rpds import HashTrieMap, HashTrieSet

from handloom.core.conversation import Conversation
from handloom.core.tasks import NodeTask, Progress, Task, TeamTask, parent_path
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Fact, Halted, RunRequested
from handloom_contracts.messages import Message

Alarm = tuple[datetime, str]
"""When something may fall due, and the path of the task that it concerns."""


class Proposal(NamedTuple):
    """A fact that is yet to be appended."""

    run: str
    task: str
    fact: Fact
    attempt: int | None = None
    worker: str | None = None
    traceparent: str | None = None
    since: int = 0
    """The position at which a step's attempt began."""


class Run(NamedTuple):
    """The open tasks, with indexes that spare `decide` from looking at them all."""

    request: Event[RunRequested]
    tasks: "HashTrieMap[str, Task]" = HashTrieMap()
    due: "HashTrieSet[str]" = HashTrieSet()
    alarms: "HashTrieSet[Alarm]" = HashTrieSet()
    working: int = 0
    steps: int = 0
    cancel: Halted | None = None
    stop_requested: bool = False
    paused: bool = False

    @property
    def id(self) -> str:
        return self.request.run

    @property
    def root(self) -> TeamTask:
        return self.team(self.request.data.team.name)

    def team(self, path: str) -> TeamTask:
        task = self.tasks[path]
        assert isinstance(task, TeamTask), f"{path} is not a team"
        return task

    def node(self, path: str) -> NodeTask:
        task = self.tasks[path]
        assert isinstance(task, NodeTask), f"{path} is not a node"
        return task

    def teams_above(self, path: str) -> Iterator[TeamTask]:
        """The teams that a task runs in, innermost first."""
        while path := parent_path(path):
            if isinstance(task := self.tasks[path], TeamTask):
                yield task

    def subtree(self, path: str) -> list[Task]:
        return [task for key, task in self.tasks.items() if f"{key}/".startswith(f"{path}/")]

    def requests(self) -> list[Event[Asked]]:
        """What people have been asked and have not answered, oldest first."""
        nodes = (task for task in self.tasks.values() if isinstance(task, NodeTask))
        asked = (call.request for node in nodes for call in node.calls.values())
        return sorted(filter(None, asked), key=lambda event: event.position)

    def put(self, task: Task) -> "Run":
        return self._swap(task.path, task)

    def without(self, path: str) -> "Run":
        return self._swap(path, None)

    def _swap(self, path: str, new: Task | None) -> "Run":
        request, tasks, due, alarms, working, steps, cancel, stop_requested, _ = self
        if old := tasks.get(path):
            working -= old.working
            for alarm in _alarms(old):
                alarms = alarms.discard(alarm)
        if new:
            working += new.working
            for alarm in _alarms(new):
                alarms = alarms.insert(alarm)
        if bool(new and new.due) != (path in due):
            due = due.discard(path) if path in due else due.insert(path)
        tasks = tasks.insert(path, new) if new else tasks.remove(path)
        steps += old is None
        return Run(request, tasks, due, alarms, working, steps, cancel, stop_requested)


def expiry(request: Event[Asked] | None) -> datetime | None:
    if request is None or request.data.seconds is None:
        return None
    return request.time + timedelta(seconds=request.data.seconds)


def _alarms(task: Task) -> list[Alarm]:
    alarms = [(task.alarm, task.path)] if task.alarm else []
    if isinstance(task, NodeTask) and task.calls:
        alarms += [(at, task.path) for call in task.calls.values() if (at := expiry(call.request))]
    return alarms


class Carryover(NamedTuple):
    """What a thread's next run starts from."""

    team: str = ""
    progress: Progress = Progress(Conversation())


class Thread(NamedTuple):
    position: int = 0
    run: Run | None = None
    queue: tuple[Event[RunRequested], ...] = ()
    withdrawn: frozenset[str] = frozenset()
    """Queued requests that were cancelled."""
    unheard: tuple[Message, ...] = ()
    """The messages of those that an interruption cancelled. The next run still hears them."""
    seen: "HashTrieSet[str]" = HashTrieSet()
    """The id of every request, so that a repeated one counts once."""
    carryover: Carryover = Carryover()
    retryable: Run | None = None
    """The last run as it stood, if it failed or was incomplete."""
    copying: bool = False
    """A fork or an import has begun and not finished."""
    erased: bool = False

    @property
    def alarms(self) -> "HashTrieSet[Alarm]":
        return self.run.alarms if self.run and not self.copying else _NO_ALARMS

    def task(self, run: str, path: str) -> Task | None:
        return self.run.tasks.get(path) if self.run and self.run.id == run else None

    def work(self, item: Event[Fact]) -> NodeTask | None:
        """The step that a work item asks for, unless it is done or was asked for again."""
        node = self.run.tasks.get(item.data.next.task) if self.run and item.data.next else None
        if isinstance(node, NodeTask) and node.work_item == item.position and not node.suspended:
            return node
        return None


_NO_ALARMS: "HashTrieSet[Alarm]" = HashTrieSet()
