"""Runs' secrets, each sealed to the apps that may read it, on `~secrets.<thread>.<place>`."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from pydantic import AwareDatetime
from pydantic_core import to_json

from handloom.bus import sealing
from handloom.bus.bus import Bus
from handloom.bus.jetstream import EXPECTED
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom.bus.records import digest, latest, overwrite, record_subject
from handloom.errors import StepError, UsageError
from handloom_contracts.subjects import ANY, token
from handloom_contracts.values import Value

REVIEW = "Handloom-Secrets"
"""The header of a timer that has a worker see whether the secrets at that place must go."""
MAX_SECRETS, MAX_BYTES, MAX_READERS, LONGEST_NAME = 32, 16 << 10, 8, 64
_TIME_TO_START = timedelta(minutes=10)


class Sealed(Value):
    time: AwareDatetime
    secrets: dict[str, dict[str, str]]
    """By the secret's name, and then by the app that can open it."""


class Vault:
    """One thread's secrets. A place is what `RunRequested.secrets` holds."""

    def __init__(self, bus: Bus, thread: str) -> None:
        self._bus, self._thread = bus, thread

    async def put(self, place: str, secrets: Mapping[str, str], apps: Collection[str]) -> None:
        """Adds to those at the place. A secret that is replaced keeps its readers."""
        bus, subject = self._bus, self._subject(place)
        _check(secrets, apps)
        while True:
            last = await latest(bus, subject)
            sealed = dict(Sealed.model_validate_json(last.body).secrets) if last else {}
            readers = {name: {*apps, *sealed.get(name, ())} for name in secrets}
            keys = {app: await sealing.key_of(bus, app) for app in set().union(*readers.values())}
            for name, value in secrets.items():
                purpose = self._purpose(place, name)
                sealed[name] = {a: sealing.seal(keys[a], value, purpose) for a in readers[name]}
            if len(sealed) > MAX_SECRETS:
                raise UsageError(f"A run may have {MAX_SECRETS} secrets. Give fewer.")
            # If this process dies before its run is stored, nothing else would delete them.
            await self.review_at(place, bus.clock.now() + _TIME_TO_START)
            body = Sealed(time=bus.clock.now(), secrets=sealed).model_dump_json().encode()
            guard = {EXPECTED: str(last.sequence if last else 0)}
            with tolerating(*LOST_RACE):
                await overwrite(bus, subject, await bus.js.publish(subject, body, guard) - 1)
                return

    async def get(self, place: str) -> Sealed | None:
        last = await latest(self._bus, self._subject(place))
        return Sealed.model_validate_json(last.body) if last else None

    async def open(self, place: str, app: str) -> dict[str, str] | None:
        """Those that the app may read. None if the place is empty."""
        if not (found := await self.get(place)):
            return None
        keys, opened = sealing.own_keys(self._bus.settings), {}
        for name, sealed in found.secrets.items():
            if app in sealed:
                value = sealing.unseal(keys, app, sealed[app], self._purpose(place, name))
                if value is None:
                    raise StepError(
                        "secrets_unreadable",
                        f"This worker of app {app!r} cannot open the run's secrets. Give all its "
                        "workers the same HANDLOOM_SECRETS_KEY, renew the secrets, and retry.",
                    )
                opened[name] = value
        return opened

    async def delete(self, place: str | None = None) -> None:
        """Overwrites those at the place, or all of the thread's."""
        await overwrite(self._bus, self._subject(place))

    async def review_at(self, place: str, time: datetime) -> None:
        subjects, thread = self._bus.subjects, token(self._thread)
        headers = {
            "Nats-Schedule": f"@at {(time - self._bus.clock.ahead).isoformat()}",
            "Nats-Schedule-Target": subjects.under("due", thread),
            REVIEW: token(place),
        }
        subject = subjects.under("timer", thread, digest(place, time))
        await self._bus.js.publish(subject, time.isoformat().encode(), headers)

    def _subject(self, place: str | None) -> str:
        where = ANY if place is None else digest(place)
        return record_subject(self._bus, "secrets", digest(self._thread), where)

    def _purpose(self, place: str, name: str) -> bytes:
        """A sealed value that is copied to another thread, run or name does not open."""
        return to_json([self._bus.settings.tenant, self._thread, place, name])


def _check(secrets: Mapping[str, str], apps: Collection[str]) -> None:
    try:
        size = sum(len(name.encode()) + len(value.encode()) for name, value in secrets.items())
    except (AttributeError, UnicodeEncodeError):
        raise UsageError("A secret's name and value must be text, in valid Unicode.") from None
    if not all(0 < len(name) <= LONGEST_NAME and value for name, value in secrets.items()):
        raise UsageError(f"A secret needs a value, and a name of 1 to {LONGEST_NAME} characters.")
    if len(secrets) > MAX_SECRETS or size > MAX_BYTES:
        raise UsageError(
            f"A run may have {MAX_SECRETS} secrets, of {MAX_BYTES >> 10} KiB in all. Give fewer."
        )
    if len(apps) > 1 + MAX_READERS:
        raise UsageError(f"Secrets may have {MAX_READERS} readers beside the team's own app.")
