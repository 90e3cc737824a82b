"""Reads one thread without making the server scan the stream.

To find a thread's next event, or that there is none, the server passes over every other thread's.
For an old thread that is the whole log, and takes seconds if its index is not in memory. So a read
starts from the thread's last message and asks for exactly the events before it that are missing.
Where those lie far apart, it walks back instead: each append names the sequence that it follows.
"""

from collections import deque
from collections.abc import AsyncIterator
from typing import NamedTuple

from handloom.bus.jetstream.api import EXPECTED, PAGE, JetStream, Stored
from handloom_contracts.events import Envelope
from handloom_contracts.subjects import thread_token

STEP = 5000
"""The server passes over about this many messages in the time of one step back."""


class ThreadReader(NamedTuple):
    """A read of the thread on `subject`, past sequence `after`, where it stood at `position`."""

    js: JetStream
    stream: str
    subject: str
    after: int
    position: int
    most_bytes: int
    """About how much of the thread is in memory at a time."""

    async def read(self, last: Stored | None) -> AsyncIterator[Stored]:
        """Up to `last`, or the thread's end. A replica that lags may end it early, with no gap."""
        last = last or await self.js.peek(self.stream, {"last_by_subj": self.subject})
        if not last or last.sequence <= self.after:
            return
        walked, missing = await self._walk_back(last)
        after = self.after
        while after < self._previous(walked[0]):
            # Messages that are not events make the count too low, so it can run out early.
            most = missing if missing > 0 else PAGE
            page, _ = await self.js.page(self.stream, self.subject, after, most, self.most_bytes)
            if not page:
                return
            for stored in page:
                if stored.sequence < walked[0].sequence:
                    yield stored
            after, missing = page[-1].sequence, missing - len(page)
        for stored in walked:
            yield stored

    async def _walk_back(self, last: Stored) -> tuple[deque[Stored], int]:
        """The newest messages, for as long as a page would cost more, and how many are left."""
        walked, first = deque([last]), None
        room = self.most_bytes - len(last.body)
        missing = _position(last) - self.position - 1 if self.after < self._previous(last) else 0
        if not self.after and missing > 1 and last.sequence > STEP * missing:
            first = await self.js.peek(self.stream, {"seq": 1, "next_by_subj": self.subject})
        while missing > 0 and room > 0 and self.after < (previous := self._previous(walked[0])):
            # A page from mid-stream scans on to the end anyway, to count what is left.
            span = previous - first.sequence if first else last.sequence - self.after
            if missing > 1 and span <= STEP * missing:
                break
            before = await self.js.peek(self.stream, {"seq": previous})
            if not before or thread_token(before.subject) != thread_token(last.subject):
                break
            walked.appendleft(before)
            missing, room = missing - 1, room - len(before.body)
        return walked, missing

    def _previous(self, stored: Stored) -> int:
        """A sequence after which this is the thread's next message. Its guard gives the best."""
        guard = stored.headers.get(EXPECTED, "")
        if stored.headers.get(f"{EXPECTED}-Subject") == self.subject and guard.isdecimal():
            return int(guard)
        return stored.sequence - 1


def _position(stored: Stored) -> int:
    try:
        return Envelope.model_validate_json(stored.body).position
    except ValueError:
        return 0
