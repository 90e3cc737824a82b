"""A run under way: its open tasks, by path."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from rpds import HashTrieMap, HashTrieSet

from handloom.core.tasks import NodeTask, Task, TeamTask, parent_path
from handloom.errors import MisfitEventError
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Halted, RunRequested

Alarm = tuple[datetime, str]
"""When something may fall due, and the path of its task, or the id of its background request."""


class Run(NamedTuple):
    """The open tasks, with indexes that spare `decide` from looking at them all."""

    request: Event[RunRequested]
    max_steps: int
    tasks: "HashTrieMap[str, Task]" = HashTrieMap()
    due: "HashTrieSet[str]" = HashTrieSet()
    """The paths of the tasks for which `decide` owes an event."""
    alarms: "HashTrieSet[Alarm]" = HashTrieSet()
    working: int = 0
    """How many steps can go on with no help from a person."""
    steps: int = 0
    cancel: Halted | None = None
    stop_requested: bool = False
    unfinished: "HashTrieMap[str, Task]" = HashTrieMap()
    """The tasks that ended without completing, as they stood, for a retry."""
    releases: Mapping[str, str] = {}
    """The release that runs each app's part."""
    paused: bool = False
    nested_team: TeamTask | None = None
    """If the run makes a background call from a nested team, that team as it was when it asked."""

    @property
    def id(self) -> str:
        return self.request.run

    @property
    def root(self) -> TeamTask:
        return self.team(self.request.data.team.name)

    def task(self, path: str) -> Task:
        if not (task := self.tasks.get(path)):
            raise MisfitEventError(f"no task {path!r} is open")
        return task

    def team(self, path: str) -> TeamTask:
        if not isinstance(task := self.tasks.get(path), TeamTask):
            raise MisfitEventError(f"no team {path!r} is open")
        return task

    def node(self, path: str) -> NodeTask:
        if not isinstance(task := self.tasks.get(path), NodeTask):
            raise MisfitEventError(f"no step {path!r} is open")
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

    def actionable_calls(self) -> set[str]:
        """The keys of the calls that a worker may start at any moment, with nobody's leave."""
        nodes = (task for task in self.tasks.values() if isinstance(task, NodeTask))
        return {call.key for node in nodes for call in node.calls.values() if not call.waits}

    def put(self, task: Task) -> "Run":
        return self._swap(task.path, task)

    def without(self, path: str) -> "Run":
        return self._swap(path, None)

    def _swap(self, path: str, new: Task | None) -> "Run":
        request, max_steps, tasks, due, alarms, working, steps, *others = self
        if old := tasks.get(path):
            working -= old.working
            for alarm in _alarms(old) if alarms else ():
                alarms = alarms.discard(alarm)
        if new:
            working += new.working
            for alarm in _alarms(new):
                alarms = alarms.insert(alarm)
        if bool(new and new.due) != (path in due):
            due = due.discard(path) if path in due else due.insert(path)
        tasks = tasks.insert(path, new) if new else tasks.remove(path)
        steps += old is None
        return Run._make((request, max_steps, tasks, due, alarms, working, steps, *others))


def _alarms(task: Task) -> list[Alarm]:
    alarms = [(task.alarm, task.path)] if task.alarm else []
    if isinstance(task, NodeTask) and task.calls:
        alarms += [(at, task.path) for call in task.calls.values() if (at := call.expires)]
    return alarms
