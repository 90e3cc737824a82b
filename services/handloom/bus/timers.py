"""Durable timers. One that fires only prompts a worker to see whether anything is due."""

from datetime import datetime
from urllib.parse import unquote

from handloom.bus.jetstream import JetStream
from handloom_contracts.subjects import ANY, Subjects, token


class Timers:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.stream = subjects.store("timers")

    def fired(self, app: str | None, thread: str | None = None) -> str:
        """Where an app's timers fire, with their time as the body. Those of 0.1 have no app."""
        owner = [token(app)] if app else []
        return self._subjects.under("due", ANY if thread is None else token(thread), *owner)

    def thread_of(self, fired: str) -> str:
        return unquote(fired.removeprefix(self._subjects.under("due", "")).partition(".")[0])

    async def set(self, thread: str, time: datetime, app: str | None = None) -> None:
        subject = self._subjects.under("timer", token(thread), f"{time:%Y%m%d%H%M%S%f}")
        headers = {
            "Nats-Schedule": f"@at {(time - self._js.clock.ahead).isoformat()}",
            "Nats-Schedule-Target": self.fired(app, thread),
        }
        await self._js.publish(subject, time.isoformat().encode(), headers)
