"""Which teams are deployed, and which workers are alive."""

from base64 import b64decode
from contextlib import suppress
from typing import Self

from pydantic import ValidationError
from pydantic_core import from_json

from handloom.bus.jetstream import EXPECTED, JetStream
from handloom.bus.jetstream.channel import LOST_RACE, tolerating
from handloom.errors import ConflictError, NotFoundError, UnreadableError
from handloom_contracts.releases import Release
from handloom_contracts.subjects import ANY, Subjects, token
from handloom_contracts.topology import TeamSpec
from handloom_contracts.values import Value

HEARTBEAT = 3.0
_PRESENCE_TTL = "10s"
_BRIEFLY = {"Nats-TTL": "1s"}


class Deployment(Value):
    """A team, as its app's current release declares it."""

    app: str
    team: TeamSpec
    release: str | None = None
    """None if Handloom 0.1 deployed it."""
    format: int = 1
    """The newest format of events that its workers read."""

    @classmethod
    def of(cls, release: Release, team: TeamSpec) -> Self:
        return cls(app=release.app, team=team, release=release.name, format=release.format)


class Replica(Value):
    id: str
    app: str
    release: str | None = None
    """None for a worker of Handloom 0.1."""
    digest: str = ""
    """Of its code. It is also the release's name, unless that was given one."""
    nodes: tuple[str, ...]
    """The nodes that it hosts."""
    teams: tuple[str, ...]
    """The teams that its file declares."""
    threads: tuple[str, ...] | None = None
    """For a command that hosts nodes for its own run only, that run's thread."""
    host: str
    pid: int


class Registry:
    def __init__(self, js: JetStream, subjects: Subjects) -> None:
        self._js, self._subjects = js, subjects
        self.stream = subjects.store("registry")

    async def claim(self, deployment: Deployment, *, take_over: bool) -> None:
        """Like `deploy`, but a team that is the app's already stays as it is."""
        await self.deploy(deployment, take_over=take_over, replace=False)

    async def deploy(
        self, deployment: Deployment, *, take_over: bool, replace: bool = True
    ) -> None:
        """With `take_over`, a team's name may be taken from an app that has no live worker."""
        name, subject = deployment.team.name, self._subject("team", deployment.team.name)
        body = deployment.model_dump_json(exclude_defaults=True).encode()
        while True:
            last = await self._js.last(self.stream, subject)
            stored = b64decode(last.get("data", "")) if last else b""
            owner = from_json(stored)["app"] if stored else deployment.app
            if stored == body or (stored and owner == deployment.app and not replace):
                return
            if owner != deployment.app and (
                not take_over or any(replica.app == owner for replica in await self.replicas())
            ):
                raise ConflictError(
                    f"Team {name!r} belongs to app {owner!r}. Rename the team, serve it as that "
                    f"app (--app {owner}), or stop that app and pass --take-over."
                )
            with tolerating(*LOST_RACE):
                await self._js.publish(subject, body, {EXPECTED: str(last["seq"] if last else 0)})

    async def undeploy(self, deployment: Deployment) -> None:
        """Frees the team's name, unless it has been deployed anew."""
        subject = self._subject("team", deployment.team.name)
        last = await self._js.last(self.stream, subject)
        with suppress(ValidationError), tolerating(*LOST_RACE):
            if (
                last
                and Deployment.model_validate_json(b64decode(last.get("data", ""))) == deployment
            ):
                await self._js.publish(subject, b"", _BRIEFLY | {EXPECTED: str(last["seq"])})

    async def remove(self, subject: str) -> None:
        """An empty entry takes its place, and soon expires. Readers pass over those."""
        await self._js.publish(subject, b"", _BRIEFLY.copy())

    async def team(self, name: str) -> Deployment:
        """As its app's current release declares it."""
        last = await self._js.last(self.stream, self._subject("team", name[:100])) if name else None
        if last and last.get("data"):
            try:
                return Deployment.model_validate_json(b64decode(last["data"]))
            except ValidationError:
                raise UnreadableError(
                    f"Team {name!r} was deployed by a newer Handloom. Upgrade this one to use it."
                ) from None
        known = ", ".join(deployment.team.name for deployment in await self.teams()) or "none"
        raise NotFoundError(
            f"No team named {name[:100]!r} is deployed (deployed: {known}). "
            "Start it with `handloom serve FILE`."
        )

    async def teams(self) -> list[Deployment]:
        """Those that this version can read."""
        teams = []
        async for each in self._js.scan(self.stream, self._subjects.under("registry", "team", ANY)):
            with suppress(ValidationError):
                teams.append(Deployment.model_validate_json(each.body))
        return teams

    async def announce(self, replica: Replica) -> None:
        """Call it every `HEARTBEAT` seconds."""
        body = replica.model_dump_json().encode()
        await self._js.publish(
            self._subject("worker", replica.id), body, {"Nats-TTL": _PRESENCE_TTL}
        )

    async def withdraw(self, replica: Replica) -> None:
        await self.remove(self._subject("worker", replica.id))

    async def replicas(self) -> list[Replica]:
        found = self._js.scan(self.stream, self._subjects.under("registry", "worker", ANY))
        latest = {stored.subject: stored.body async for stored in found}
        return [Replica.model_validate_json(body) for body in latest.values() if body]

    async def restoring(self) -> str:
        """Names the backup whose restore has begun and not finished, if there is one."""
        last = await self._js.last(self.stream, self._subject("restore", "backup"))
        return b64decode(last.get("data", "")).decode() if last else ""

    async def mark_restoring(self, backup: str) -> None:
        await self._js.publish(self._subject("restore", "backup"), backup.encode())

    def _subject(self, kind: str, name: str) -> str:
        return self._subjects.under("registry", kind, token(name))
