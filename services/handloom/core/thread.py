"""A thread, as `fold` gives it."""

from collections.abc import Mapping
from typing import NamedTuple

from rpds import HashTrieSet

from handloom.core.conversation import Conversation
from handloom.core.run import Alarm, Run
from handloom.core.tasks import NodeTask, Progress, Task
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact, RunRequested
from handloom_contracts.messages import Message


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


class Carryover(NamedTuple):
    """What a thread's next run starts from."""

    team: str = ""
    """The team that ran last."""
    progress: Progress = Progress(Conversation())
    others: Mapping[str, Progress] = {}
    """The state of each team that ran before it, by name."""


class Fork(NamedTuple):
    """How a thread stands to the one that it was copied from. The defaults describe an original."""

    source: str | None = None
    position: int = 0
    """Of its latest `forked` event."""
    ask_first: bool = False
    in_doubt: frozenset[str] = frozenset()
    """The calls of its copied run that the source may have made."""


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
    fork: Fork = Fork()
    restored_at: int = 0
    """The position of its latest `restored` event."""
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
