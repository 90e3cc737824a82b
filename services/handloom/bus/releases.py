"""The registry's record of one app's releases. Every subject here holds the app's name."""

from base64 import b64decode
from contextlib import suppress

from pydantic import ValidationError

from handloom.bus.jetstream import EXPECTED, JetStream
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom.bus.registry import Deployment, Registry, Replica
from handloom.errors import ConflictError
from handloom_contracts.releases import Current, Release
from handloom_contracts.subjects import ANY, Subjects, token


class Releases:
    def __init__(self, js: JetStream, subjects: Subjects, app: str) -> None:
        self._js, self._subjects, self.app = js, subjects, app
        self._registry = Registry(js, subjects)
        self._stream = self._registry.stream

    async def get(self, name: str) -> Release | None:
        """None also for one that only a newer Handloom can read."""
        if last := await self._js.last(self._stream, self._subject("release", token(name))):
            with suppress(ValidationError):
                return Release.model_validate_json(b64decode(last.get("data", "")))
        return None

    async def all(self) -> list[Release]:
        """Oldest first."""
        found = []
        async for stored in self._js.scan_all(self._stream, self._subject("release", ANY)):
            with suppress(ValidationError):
                found.append(Release.model_validate_json(stored.body))
        return sorted(found, key=lambda release: release.number)

    async def put(self, release: Release) -> None:
        body = release.model_dump_json(exclude_defaults=True).encode()
        await self._js.publish(self._subject("release", token(release.name)), body)

    async def forget(self, release: Release) -> None:
        await self._registry.remove(self._subject("release", token(release.name)))

    async def current(self) -> tuple[Current | None, int]:
        """It comes with the revision that `choose` takes."""
        if last := await self._js.last(self._stream, self._subject("current")):
            return Current.model_validate_json(b64decode(last["data"])), last["seq"]
        return None, 0

    async def current_release(self) -> Release | None:
        current, _ = await self.current()
        return await self.get(current.release) if current else None

    async def choose(self, current: Current, revision: int) -> None:
        """Changes nothing if another choice was stored since that revision."""
        with tolerating(*LOST_RACE):
            body = current.model_dump_json().encode()
            await self._js.publish(self._subject("current"), body, {EXPECTED: str(revision)})
        await self.deploy_teams()

    async def promote(self, release: Release, *, newest: int) -> None:
        """Makes it current. Releases up to the number `newest` then count as old."""
        while True:
            current, revision = await self.current()
            chosen = Current(
                release=release.name, newest=max(newest, current.newest if current else 0)
            )
            if current == chosen:
                return await self.deploy_teams()
            await self.choose(chosen, revision)

    async def deploy_teams(self) -> None:
        """Copies the current release's teams to where a start finds each with one read."""
        deployed = None
        # A choice that was made meanwhile may have been overwritten here, so look again.
        while (release := await self.current_release()) and release != deployed:
            for team in release.teams:
                # Another app may have taken the name over while this one was stopped.
                with suppress(ConflictError):
                    await self._registry.deploy(Deployment.of(release, team), take_over=False)
            deployed = release

    async def enrol(self, replica: Replica) -> int:
        """Unlike a heartbeat, this entry outlasts a crash. Gives a number that only grows."""
        body = replica.model_dump_json().encode()
        return await self._js.publish(self._subject("roster", token(replica.id)), body)

    async def strike_off(self, replica: Replica) -> None:
        await self._registry.remove(self._subject("roster", token(replica.id)))

    async def roster(self) -> list[Replica]:
        """The replicas that have started and have not shut down."""
        found = self._js.scan_all(self._stream, self._subject("roster", ANY))
        latest = {stored.subject: stored.body async for stored in found}
        return [Replica.model_validate_json(body) for body in latest.values() if body]

    def _subject(self, kind: str, *tokens: str) -> str:
        return self._subjects.under("registry", kind, token(self.app), *tokens)
