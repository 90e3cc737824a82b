"""Notes of the events that a consumer set aside. The events themselves stay in the log."""

import logging
from datetime import UTC, datetime

from pydantic import AwareDatetime

from handloom.bus.jetstream import JetStream, Stored
from handloom.redaction import redact
from handloom_contracts.subjects import ANY, EventSubject, Subjects, token
from handloom_contracts.values import Value

logger = logging.getLogger(__name__)


class ParkedEvent(Value):
    by: str
    """The worker's queue, the projector or the subscription that set it aside."""
    thread: str
    subject: str
    sequence: int
    reason: str
    time: AwareDatetime


class Parked:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.stream = subjects.store("parked")

    async def add(self, by: str, stored: Stored, reason: str) -> None:
        note = ParkedEvent(
            by=by,
            thread=EventSubject.parse(stored.subject).thread,
            subject=stored.subject,
            sequence=stored.sequence,
            reason=redact(reason)[:2000],
            time=datetime.now(UTC),
        )
        logger.warning("Set aside event %d of %r: %s", note.sequence, note.thread, note.reason)
        await self._js.publish(self._subject(note), note.model_dump_json().encode())

    async def all(self, by: str | None = None) -> list[ParkedEvent]:
        subject = self._subjects.under("parked", ANY, token(by) if by else ANY, ANY)
        found = self._js.scan(self.stream, subject)
        return [ParkedEvent.model_validate_json(stored.body) async for stored in found]

    async def remove(self, note: ParkedEvent) -> None:
        if last := await self._js.last(self.stream, self._subject(note)):
            await self._js.api(f"STREAM.MSG.DELETE.{self.stream}", {"seq": last["seq"]})

    def _subject(self, note: ParkedEvent) -> str:
        thread = note.subject.rsplit(".", 4)[1]
        return self._subjects.under("parked", thread, token(note.by), str(note.sequence))
