"""A thread, as `fold` gives it."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import JsonValue
from rpds import HashTrieSet

from handloom.core.calls import expiry
from handloom.core.conversation import Conversation
from handloom.core.run import Alarm, Run
from handloom.core.tasks import NodeTask, Progress, Task, TeamTask, key_of
from handloom_contracts.events import Event
from handloom_contracts.facts import Answered, Asked, Fact, RunRequested, Signalled
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec


class Proposal(NamedTuple):
    """A fact that is yet to be appended."""

    run: str
    task: str
    fact: Fact
    attempt: int | None = None
    worker: str | None = None
    traceparent: str | None = None
    release: str | None = None
    """Of the worker that runs the step."""
    since: int = 0
    """The position at which a step's attempt began, or at which an adoption was decided."""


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


class Pending(NamedTuple):
    """A call that waits for approval in the background."""

    asked: Event[Asked]
    run_request: Event[RunRequested]
    """Of the run that made the call."""
    agent: NodeSpec
    nested_team: TeamTask | None
    """The agent's team as it stood, if that has a state and is not the outermost."""
    answer: Event[Answered] | None = None

    @property
    def request(self) -> Event[Asked] | None:
        """The request, while it is open."""
        return None if self.answer else self.asked

    @property
    def run_id(self) -> str:
        """Of the run that its answer queues."""
        return key_of(self.asked.id)[:12]


class Thread(NamedTuple):
    position: int = 0
    run: Run | None = None
    queue: tuple[Event[RunRequested], ...] = ()
    withdrawn: frozenset[str] = frozenset()
    """Queued requests that were cancelled."""
    unheard: tuple[Message, ...] = ()
    """What the next run hears first, such as the messages that an interruption cancelled."""
    seen: "HashTrieSet[str]" = HashTrieSet()
    """The id of every request, so that a repeated one counts once."""
    carryover: Carryover = Carryover()
    retryable: Run | None = None
    """The last run as it stood, if it failed or was incomplete."""
    fork: Fork = Fork()
    restored_at: int = 0
    """The position of its latest `restored` event."""
    owner: str | None = None
    labels: Mapping[str, str] = {}
    signals: tuple[Event[Signalled], ...] = ()
    """Those that no wait has taken yet."""
    seen_signals: "HashTrieSet[str]" = HashTrieSet()
    pending: Mapping[str, Pending] = {}
    """By the id of the request."""
    notes: Mapping[tuple[str, str], JsonValue] = {}
    """What each node keeps between its visits, by its app and name."""
    prompt_parts: "HashTrieSet[str]" = HashTrieSet()
    """The digests of the instructions, tools and settings that its events hold."""
    copying: bool = False
    """A fork or an import has begun and not finished."""
    erased: bool = False

    @property
    def alarms(self) -> "HashTrieSet[Alarm]":
        if self.copying:
            return _NO_ALARMS
        alarms = self.run.alarms if self.run else _NO_ALARMS
        for request_id, pending in self.pending.items():
            if time := expiry(pending.request):
                alarms = alarms.insert((time, request_id))
        return alarms

    @property
    def resumed(self) -> Pending | None:
        """The background call that the run under way is yet to take up."""
        return self.pending.get(self.run.request.data.resumes or "") if self.run else None

    def requests(self) -> list[Event[Asked]]:
        """All that people have been asked and have not answered, oldest first."""
        background = filter(None, (pending.request for pending in self.pending.values()))
        asked = [*background, *(self.run.requests() if self.run else ())]
        return sorted(asked, key=lambda event: event.position)

    def may_go_on(self, run_id: str) -> bool:
        """Whether that run is under way, is queued or can be retried."""
        run = self.run or self.retryable
        return bool(run and run.id == run_id) or any(each.run == run_id for each in self.queue)

    def task(self, run: str, path: str) -> Task | None:
        return self.run.tasks.get(path) if self.run and self.run.id == run else None

    def work(self, item: Event[Fact]) -> NodeTask | None:
        """The step that a work item asks for, unless it is done or was asked for again."""
        node = self.run.tasks.get(item.data.next.task) if self.run and item.data.next else None
        if isinstance(node, NodeTask) and node.work_item == item.position and not node.suspended:
            return node
        return None


_NO_ALARMS: "HashTrieSet[Alarm]" = HashTrieSet()
