"""What the executor needs from outside. A worker gives it the log, and a replay gives it a file."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import TypeVar

from handloom.core.calls import Call
from handloom.core.guards import SupersededError
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, TeamTask, parent_path
from handloom.core.thread import Thread
from handloom.models import Completion, Model, Prompt
from handloom.teams.app import App
from handloom.user_code.context import Outlet
from handloom.user_code.memory import ScratchMemory, Store
from handloom.user_code.secrets import RedactedSecrets, Secrets
from handloom_contracts.events import Event
from handloom_contracts.facts import Answered, Asked, Fact
from handloom_contracts.messages import Message
from handloom_contracts.values import Bulky

B = TypeVar("B", bound=Bulky)

Heard = dict[str, list[Message]]
"""How other agents hear a turn, by the key of the turn's task."""


class Pause(Exception):
    """The step lets go of its worker, and is resumed after `seconds`, or at once elsewhere."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds


class Environment(ABC):
    """Of one attempt at the step at `path`."""

    def __init__(self, app: App, thread_id: str, run_id: str, path: str) -> None:
        self.app, self.thread_id, self.run_id, self.path = app, thread_id, run_id, path
        self.outlet: Outlet | None = None
        self.heard: Heard = {}
        """A cache for the view, which the steps of a thread may share."""

    @property
    @abstractmethod
    def thread(self) -> Thread:
        """The state, with all that this step has recorded."""

    @abstractmethod
    async def record(self, fact: Fact) -> None:
        """Appends a fact about this task, or raises why the guards refuse it."""

    @abstractmethod
    async def load(self, value: B) -> B:
        """The value with its bulk in place."""

    async def load_all(self, name: str, values: Sequence[B]) -> Sequence[B]:
        """`name` is the same for every step that reads this list, as it grows."""
        return [await self.load(value) for value in values]

    def memory(self, user: str, *, private: bool) -> Store:
        """The app's memory of the user. If `private`, only this thread sees what it writes."""
        return self.scratch_memory

    @cached_property
    def scratch_memory(self) -> ScratchMemory:
        return ScratchMemory()

    @cached_property
    def memory_writes(self) -> defaultdict[str, Counter[str]]:
        """How often this attempt has written each key, by the call or hook that wrote."""
        return defaultdict(Counter)

    @cached_property
    def secrets(self) -> Secrets:
        """Only a worker can open them."""
        return RedactedSecrets() if self.run.request.data.secrets else Secrets()

    checks_signatures = False

    def is_signed(self, asked: Event[Asked], answer: Event[Answered]) -> bool:
        """Whether the answer is genuine. Only asked if `checks_signatures`."""
        return False

    @abstractmethod
    async def complete(self, model: Model, prompt: Prompt, *, shown: bool) -> Completion:
        """Makes the model call that was just announced. If `shown`, its text is streamed."""

    @abstractmethod
    async def invoke(self, call: Call, effect: Callable[[], Awaitable[Message]]) -> Message:
        """Makes the tool call that was just announced."""

    @abstractmethod
    async def back_off(self, model: Model, seconds: float, *, shared: bool = False) -> None:
        """Waits `seconds`, and for as long as any replica has been told to leave `model` alone."""

    def is_forged(self, call: Call | None) -> bool:
        if not (self.checks_signatures and call and call.asked and call.answer):
            return False
        return not self.is_signed(call.asked, call.answer)

    @property
    def run(self) -> Run:
        if not (run := self.thread.run) or run.id != self.run_id or self.path not in run.tasks:
            raise SupersededError
        return run

    @property
    def task(self) -> NodeTask:
        return self.run.node(self.path)

    @property
    def team(self) -> TeamTask | None:
        """The team that gave this task, unless an agent called the node as a tool."""
        parent = self.run.tasks[parent_path(self.path)]
        return parent if isinstance(parent, TeamTask) else None
