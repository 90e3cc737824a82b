"""Durable timers. One that fires only prompts a worker to see whether anything is due."""

from datetime import datetime

from handloom.bus.jetstream import JetStream
from handloom_contracts.subjects import Subjects, token


class Timers:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.stream = subjects.store("timers")
        self.fired = subjects.under("due", "*")
        """Where timers fire. The last token is the thread, and the body is the time."""

    async def set(self, thread: str, time: datetime, app: str | None = None) -> None:
        subject = self._subjects.under("timer", token(thread), f"{time:%Y%m%d%H%M%S%f}")
        headers = {
            "Nats-Schedule": f"@at {(time - self._js.clock.ahead).isoformat()}",
            "Nats-Schedule-Target": self._subjects.under("due", token(thread)),
        }
        await self._js.publish(subject, time.isoformat().encode(), headers)
