"""Notes of the events that a consumer set aside. The events themselves stay in the log."""

import logging

from pydantic import AwareDatetime

from handloom.bus.jetstream import JetStream, Stored
from handloom.bus.log import Log
from handloom.redaction import redact
from handloom_contracts.subjects import ANY, EventSubject, Subjects, thread_token, token
from handloom_contracts.values import Value

logger = logging.getLogger(__name__)

SERVICES = ("worker", "projector")
"""Handloom's own names for `by`. Any other is a subscription's."""


class ParkedEvent(Value):
    by: str
    """The worker's queue, the projector or the subscription that set it aside."""
    thread: str
    subject: str
    sequence: int
    reason: str
    time: AwareDatetime
    resending: bool = False
    """Its subscription has been asked to try it again."""


class Parked:
    def __init__(self, js: JetStream, subjects: Subjects, log: Log) -> None:
        self._js, self._subjects, self._log = js, subjects, log
        self.stream = subjects.store("parked")

    async def add(self, by: str, stored: Stored, reason: str) -> None:
        note = ParkedEvent(
            by=by,
            thread=EventSubject.parse(stored.subject).thread,
            subject=stored.subject,
            sequence=stored.sequence,
            reason=redact(reason)[:2000],
            time=self._js.clock.now(),
        )
        logger.warning("Set aside event %d of %r: %s", note.sequence, note.thread, note.reason)
        await self.put(note)

    async def put(self, note: ParkedEvent) -> None:
        """A note can quote its event, so the one that it replaces is overwritten on disk."""
        earlier = await self._js.last(self.stream, self._subject(note))
        await self._js.publish(self._subject(note), note.model_dump_json().encode())
        if earlier:
            await self._js.delete(self.stream, earlier["seq"])
        if await self._log.tombstone(note.thread) not in (None, note.sequence):
            await self.remove(note)

    async def all(self, by: str | None = None) -> list[ParkedEvent]:
        found = self._js.scan(self.stream, self.notes_of(by))
        latest = {stored.subject: stored.body async for stored in found}
        return [ParkedEvent.model_validate_json(body) for body in latest.values()]

    def notes_of(self, by: str | None) -> str:
        return self._subjects.under("parked", ANY, token(by) if by else ANY, ANY)

    async def resend(self, note: ParkedEvent) -> None:
        """A subscription consumes its own notes, so the request waits for it if it is down."""
        await self.put(note.model_copy(update={"resending": True}))

    async def event(self, note: ParkedEvent) -> Stored | None:
        """None if it has been erased since."""
        stored = await self._js.next(self._log.stream, note.subject, note.sequence - 1)
        return stored if stored and stored.sequence == note.sequence else None

    async def remove(self, note: ParkedEvent) -> None:
        while last := await self._js.last(self.stream, self._subject(note)):
            await self._js.delete(self.stream, last["seq"])

    def _subject(self, note: ParkedEvent) -> str:
        thread = thread_token(note.subject)
        return self._subjects.under("parked", thread, token(note.by), str(note.sequence))
