"""Where schedules stand. Each is one message in the registry, changed by compare-and-set."""

from base64 import b64decode
from collections.abc import Callable
from datetime import datetime

from handloom.bus.bus import Bus
from handloom.bus.jetstream import EXPECTED
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom_contracts.schedules import ScheduleState
from handloom_contracts.subjects import ANY, token

Change = Callable[[ScheduleState | None], ScheduleState | None]


class ScheduleStore:
    def __init__(self, bus: Bus) -> None:
        self._js, self._subjects, self._stream = bus.js, bus.subjects, bus.registry.stream

    async def all(self, app: str | None = None) -> list[ScheduleState]:
        """Of one app or of all, by app and name."""
        subject = self._subjects.under("registry", "schedule", token(app) if app else ANY, ANY)
        # One that changes during the scan comes twice, and the later one holds.
        found = {each.subject: each.body async for each in self._js.scan_all(self._stream, subject)}
        return [ScheduleState.model_validate_json(found[key]) for key in sorted(found)]

    async def change(self, app: str, name: str, change: Change) -> ScheduleState | None:
        """Gives the state that results. `change` is called again whenever another writer wins."""
        subject = self._subjects.under("registry", "schedule", token(app), token(name))
        while True:
            last = await self._js.last(self._stream, subject)
            old = ScheduleState.model_validate_json(b64decode(last["data"])) if last else None
            if (new := change(old)) is None or new == old:
                return old
            with tolerating(*LOST_RACE):
                guard = {EXPECTED: str(last["seq"] if last else 0)}
                await self._js.publish(subject, new.model_dump_json().encode(), guard)
                return new

    async def swap(self, old: ScheduleState, **fields: object) -> ScheduleState:
        """Changes the fields, unless someone has changed the schedule since. Gives it as it is."""
        new = old.model_copy(update=fields)
        return await self.change(old.app, old.name, lambda now: new if now == old else None) or old

    async def restore(self, saved: ScheduleState, now: datetime) -> None:
        """The lost server may have run any tick since the backup, so none of those runs again."""
        state = saved.model_copy(update={"handled_until": now, "starting": False})
        await self.change(saved.app, saved.name, lambda _: state)

    async def update(self, state: ScheduleState, **fields: object) -> ScheduleState:
        """Changes the fields, whatever else has changed."""
        changed = await self.change(
            state.app, state.name, lambda now: now and now.model_copy(update=fields)
        )
        return changed or state
