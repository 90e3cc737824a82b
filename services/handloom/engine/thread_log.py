"""One thread as this process knows it: its folded state, and the only way to add to it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from handloom.bus.appender import BATCH_FROM, LARGEST_BATCH
from handloom.bus.bus import Bus
from handloom.bus.jetstream import EXPECTED, Stored
from handloom.core.drafting import Draft, Stamp, app_in_charge, draft, draft_owed
from handloom.core.guards import admit
from handloom.core.thread import Proposal, Thread
from handloom.engine import secrets
from handloom.engine.erasing import wipe
from handloom.engine.reading import MalformedError, advance
from handloom.errors import HandloomError
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact

logger = logging.getLogger(__name__)


class Writer(NamedTuple):
    """What all of a process's threads share."""

    bus: Bus
    source: str
    new_id: Callable[[], str]
    on_append: Callable[[Draft], None]


@dataclass(slots=True)
class _Commit:
    proposal: Proposal | None
    with_owed: bool
    id: str
    """The same in every try, so that an event whose acknowledgement was lost is recognised."""
    done: asyncio.Future[None]
    refusal: Exception | None = None


class ThreadLog:
    """Commits that arrive while an append is in flight are appended together."""

    def __init__(self, id: str, writer: Writer) -> None:
        self.id = id
        self.state = Thread()
        self.sequence = 0
        """The stream sequence of the last message that `state` accounts for."""
        self.size = 0
        self.passed_over: set[int] = set()
        """The stream sequences of the messages that were not events of this thread."""
        self._writer, self._bus = writer, writer.bus
        self._lock = asyncio.Lock()
        self._pending: list[_Commit] = []
        self._flusher: asyncio.Task[None] | None = None
        self._sent: dict[str, bool] = {}
        """The ids of the events being flushed, and whether each is known to be stored."""
        self._tail_reads_begun = self._tail_read_ended = 0
        """How many reads to the leader's tail have begun, and the number of the last to end."""
        self._not_before = datetime.min.replace(tzinfo=UTC)

    async def commit(self, proposal: Proposal, *, with_owed: bool = True) -> None:
        """Appends the proposal and all that is then owed, or raises why the guards refuse it."""
        try:
            await self._enqueue(proposal, with_owed)
        finally:
            # Whoever writes a tombstone, or is refused by one, deletes the thread's data.
            if self.state.erased:
                await wipe(self._bus, self.id, [proposal.fact])

    async def append_owed(self, now: datetime | None = None) -> None:
        """Returns when nothing is owed at the log's end. A timer passes its time as `now`."""
        self._not_before = max(self._not_before, now or self._not_before)
        await self._enqueue(None, True)
        if self.state.erased:
            await wipe(self._bus, self.id, [])

    async def reach(self, stored: Stored, event: Event[Fact]) -> None:
        """Catches up with a delivered message, which holds `event`."""
        if self.sequence >= stored.sequence:
            return
        async with self._lock:
            if self.sequence < stored.sequence:
                # A message with no guard is in the middle of a batch, so read the rest too.
                await self._read_on(stored if EXPECTED in stored.headers else None, event)
            if self.sequence < stored.sequence:
                await self._read_to_tail(stored.sequence)

    async def sync(self) -> Thread:
        """The state with every acknowledged event in it."""
        asked = self._tail_reads_begun
        async with self._lock:
            # A read that began after this call is as good, so a fan-out asks the leader once.
            if self._tail_read_ended <= asked:
                await self._read_to_tail()
        return self.state

    def _enqueue(self, proposal: Proposal | None, with_owed: bool) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        commit = _Commit(proposal, with_owed, self._writer.new_id(), loop.create_future())
        self._pending.append(commit)
        # A task of its own writes them, so that cancelling one caller harms no other.
        self._flusher = self._flusher or loop.create_task(self._flush())
        return commit.done

    async def _flush(self) -> None:
        while self._pending:
            async with self._lock:
                commits, self._pending = self._pending, []
                failure = None
                try:
                    await self._write(commits)
                except Exception as error:
                    failure = error
                self._sent.clear()
            for commit in commits:
                if commit.done.cancelled():
                    continue
                if refusal := failure or commit.refusal:
                    commit.done.set_exception(refusal)
                else:
                    commit.done.set_result(None)
        self._flusher = None

    async def _write(self, commits: Sequence[_Commit]) -> None:
        while True:
            if not (drafts := self._plan(commits)):
                if not await self._read_to_tail():
                    return
            elif not await self._append(drafts):
                if not await self._read_on() and not await self._read_to_tail():
                    await asyncio.sleep(0.002)
            # A timer may have fired before its event was stored, so plan again if one is due.
            elif not self.state.alarms or min(self.state.alarms)[0] > self._bus.clock.now():
                return
            else:
                commits = [c for c in commits if c.with_owed and not c.refusal]

    def _plan(self, commits: Sequence[_Commit]) -> list[Draft]:
        now = max(self._bus.clock.now(), self._not_before)
        stamp = Stamp(self.id, self._writer.source, now, self._writer.new_id)
        with_owed = any(commit.with_owed for commit in commits)
        drafts = list(draft_owed(self.state, stamp)) if with_owed else []
        for commit in commits:
            commit.refusal = None
            if not commit.proposal or self._sent.get(commit.id):
                continue
            state = drafts[-1].after if drafts else self.state
            try:
                admit(state, commit.proposal, now)
            except HandloomError as refusal:
                commit.refusal = refusal
                continue
            first, owed = draft(state, commit.proposal, stamp, commit.id)
            drafts += [first, *draft_owed(first.after, stamp, owed)] if with_owed else [first]
        return drafts

    async def _append(self, drafts: Sequence[Draft]) -> bool:
        await self._set_timers(drafts)
        freed = await secrets.prepare_deletion(self._bus, self.id, self.state, drafts[-1].after)
        count = LARGEST_BATCH if len(drafts) >= BATCH_FROM else 1
        for start in range(0, len(drafts), count):
            chunk = drafts[start : start + count]
            events = [each.event for each in chunk]
            self._sent.update((event.id, False) for event in events)
            if not (stored := await self._bus.log.append(events, self.sequence)):
                return False
            self.state, self.sequence, self.size = chunk[-1].after, stored[0], self.size + stored[1]
            for each in chunk:
                self._appended(each)
        if freed:
            await secrets.delete(self._bus, self.id, freed)
        return True

    async def _set_timers(self, drafts: Sequence[Draft]) -> None:
        """Sets a timer for each alarm that the drafts add, before they are appended."""
        times = {
            (time, app_in_charge(after))
            for _, before, after in drafts
            if after.alarms is not before.alarms
            for time, _ in after.alarms.difference(before.alarms)
        }
        if times:
            await asyncio.gather(*(self._bus.timers.set(self.id, *each) for each in times))

    def _appended(self, appended: Draft) -> None:
        self._sent[appended.event.id] = True
        self._writer.on_append(appended)

    async def _read_to_tail(self, known: int = 0) -> bool:
        """Reads on to the leader's tail. Whether anything changed."""
        self._tail_reads_begun += 1
        before = self.sequence
        tail = await self._bus.log.tail(self.id, max(before, known))
        if tail < self.sequence:
            # The thread has expired, or the stream was restored from an older copy.
            self.state, self.sequence, self.size = Thread(), 0, 0
            self.passed_over.clear()
        while self.sequence < tail and not await self._read_on():
            await asyncio.sleep(0.01)
            tail = await self._bus.log.tail(self.id)
        self._tail_read_ended = self._tail_reads_begun
        return self.sequence != before

    async def _read_on(self, last: Stored | None = None, event: Event[Fact] | None = None) -> bool:
        before = self.sequence
        async for stored in self._bus.log.read(self.id, before, self.state.position, last):
            self._take(stored, event if stored is last else None)
        return self.sequence != before

    def _take(self, stored: Stored, event: Event[Fact] | None) -> None:
        before = self.state
        try:
            self.state, event = advance(before, stored, event)
        except MalformedError as error:
            self.passed_over.add(stored.sequence)
            logger.warning("Passed over message %d of %r: %s", stored.sequence, self.id, error)
        else:
            if event.id in self._sent:
                self._appended(Draft(event, before, self.state))
        self.sequence, self.size = stored.sequence, self.size + len(stored.body)
