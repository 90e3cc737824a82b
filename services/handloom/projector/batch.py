"""Turns a page of the log into changes to threads, setting aside what does not belong."""

from typing import Any

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored
from handloom.core.thread import Thread
from handloom.core.views.results import said_in
from handloom.core.views.summary import ThreadRecord
from handloom.engine.reading import MalformedError, advance, next_event, parse
from handloom.errors import MisfitEventError, NotFoundError, UnreadableError
from handloom.projector import costs
from handloom.projector.database import Change, Database
from handloom.projector.reader import Reader
from handloom.projector.search import words_of
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.subjects import EventSubject, thread_token, token


class Batch:
    def __init__(self, bus: Bus, database: Database) -> None:
        self._bus, self._database = bus, database
        self.changes: dict[str, Change] = {}
        """By the thread's token."""

    async def take(self, stored: Stored) -> None:
        key = thread_token(stored.subject)
        if not (change := self.changes.get(key)):
            thread = EventSubject.parse(stored.subject).thread
            if token(thread) != key:
                await self._park(stored, MalformedError("its subject is not a thread's"))
                return
            change = self.changes[key] = self._database.change(thread)
        if change.record.erased:
            return
        if not change.record.position:
            change.record.number = stored.sequence
        try:
            await self._add(change, stored, next_event(stored, change.record.position))
        except (MalformedError, MisfitEventError, UnreadableError) as error:
            if _claims(stored, change.record.position):
                await self._refold(change, stored.sequence)
            else:
                await self._pass_over(change, stored, error)

    async def _add(self, change: Change, stored: Stored, event: Event[Any]) -> None:
        kind = type(event.data)
        if kind is facts.Erased:
            change.restart(ThreadRecord(event.thread, stored.sequence, erased=True))
            return
        if (said := _searched(event.data)) and said.blob:
            event = await self._loaded(event)
        spent = change.record.take(event, stored.sequence, change.runs)
        if spent and change.record.run:
            costs.note(change.spending, event, change.record.run.team, spent)
        if event.position == 1:
            change.words.setdefault(True, set()).update(words_of(event.thread))
        if said:
            words = words_of(event.data.message.content)
            change.words.setdefault(kind is facts.RunRequested, set()).update(words)
        if kind is facts.Asked:
            change.asked[stored.sequence] = event.data.audience, stored.body

    async def _refold(self, change: Change, last: int) -> None:
        """Two events claim one position. Only the full fold knows which the workers accepted."""
        thread_id, state = change.record.thread_id, Thread()
        change.restart(ThreadRecord(thread_id, change.record.number))
        async for stored in self._bus.log.read(thread_id):
            if stored.sequence > last:
                break
            try:
                after, event = advance(state._replace(position=change.record.position), stored)
                await self._add(change, stored, event)
                state = after
            except (MalformedError, MisfitEventError, UnreadableError) as error:
                await self._pass_over(change, stored, error)

    async def _loaded(self, event: Event[Any]) -> Event[Any]:
        try:
            message = await self._bus.blobs.load(event.thread, event.data.message)
        except (NotFoundError, LookupError, TypeError, ValueError):
            return event
        finally:
            self._bus.blobs.forget(event.thread)
        return event.model_copy(update={"data": event.data.model_copy(update={"message": message})})

    async def _pass_over(self, change: Change, stored: Stored, error: Exception) -> None:
        # An event that is too new to read has its place, so those that follow it still count.
        change.record.position += isinstance(error, UnreadableError)
        # A thread that is being erased has gaps, and is to leave no notes.
        if not await Reader(self._bus).erased_after(change.record.thread_id, stored.sequence):
            await self._park(stored, error)

    async def _park(self, stored: Stored, error: Exception) -> None:
        await self._bus.parked.add("projector", stored, str(error))


def _searched(fact: facts.Fact) -> Message | None:
    """The fact's message, if it is part of the conversation, a person's answer or a run's."""
    return fact.message if isinstance(fact, facts.RunEnded | facts.Answered) else said_in(fact)


def _claims(stored: Stored, position: int) -> bool:
    try:
        return parse(stored).position == position
    except ValueError:
        return False
