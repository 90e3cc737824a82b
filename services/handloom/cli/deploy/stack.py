"""What a team file needs in order to run as containers, on whichever platform."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

from handloom.cli.deploy import variables
from handloom.errors import UsageError
from handloom.models.endpoint import key_variables
from handloom.settings import Settings
from handloom.teams.a2a.node import A2AAgent
from handloom.teams.agent import Agent
from handloom.teams.app import App
from handloom.teams.code_executor import CodeExecutor
from handloom.teams.loading import APP_VARIABLE, load
from handloom.teams.member import Node
from handloom.tools.mcp.toolset import MCPTools
from handloom_contracts.subjects import address

GATEWAY_PORT = 8080
_TO_EXIT = 10
"""Seconds that a service may need after its drain, to hand back its steps and flush its spans."""


@dataclass(frozen=True)
class Service:
    name: str
    arguments: tuple[str, ...]
    port: int
    """Where its probes answer. No two share one, so that all can share a network namespace."""
    extras: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """The variables that are generated for it."""
    keys: tuple[str, ...] = ()
    """The variables that hold the user's keys for it."""
    settings: tuple[str, ...] = ()
    """The variables that it gets if the user has set them."""
    addresses: tuple[str, ...] = ()
    """Of its nodes. Only a worker has any."""

    @property
    def is_gateway(self) -> bool:
        return self.name == "gateway"

    def command(self, probes_host: str) -> list[str]:
        if self.is_gateway:
            return [*self.arguments, "--host=0.0.0.0", f"--port={self.port}"]
        return [*self.arguments, f"--health-host={probes_host}", f"--health-port={self.port}"]


_PLATFORM = (
    Service(
        "gateway",
        ("gateway",),
        GATEWAY_PORT,
        extras=("a2a", "http", "mcp"),
        secrets=variables.FOR_GATEWAY,
        settings=variables.GATEWAY_SETTINGS,
    ),
    Service("projector", ("projector",), GATEWAY_PORT + 1, secrets=variables.FOR_PROJECTOR),
)


@dataclass(frozen=True)
class Project:
    team_file: Path
    target: str
    """The team file as a container's command names it."""
    has_script: bool
    sandboxed: list[str]


@dataclass(frozen=True)
class Stack:
    """The platform (NATS, Jaeger, the gateway and the projector), one project's agents, or both."""

    name: str
    """A DNS label."""
    out: Path
    """Its path from the project's top folder, which is the build context."""
    services: list[Service]
    drain: int
    project: Project | None = None
    joins: str | None = None
    """The name of the stack that has the platform, if this one has not."""

    @classmethod
    def platform(cls, name: str, out: Path, drain: int) -> Self:
        return cls(_label(name), _checked_out(out), list(_PLATFORM), drain)

    @classmethod
    def of(cls, target: str, app: str | None, out: Path, drain: int, joins: str | None) -> Self:
        named = Settings.read(app=app).app
        file = load(target, named)
        app, out = file.app.name, _checked_out(out)
        chosen = "" if Path(target).exists() else f":{target.rpartition(':')[2]}"
        path = _inside(file.path)
        target = f"./{path.as_posix()}{chosen}"
        # Many projects have a team.py, and they must not share containers and volumes.
        is_named = named or hasattr(file.module, APP_VARIABLE)
        name = _label(app if is_named else f"{Path.cwd().name[:40]}-{app}")
        if joins and _label(joins) == name:
            raise UsageError(f"This stack and its platform would both be {name}. Give --app.")
        sandboxed = [n for n, node in file.app.nodes.items() if isinstance(node, CodeExecutor)]
        return cls(
            name,
            out,
            [*(() if joins else _PLATFORM), *_workers(file.app, target)],
            drain,
            Project(path, target, hasattr(file.module, "script"), sandboxed),
            _label(joins) if joins else None,
        )

    @property
    def generated(self) -> tuple[str, ...]:
        """The variables of `.env` that are made for this stack."""
        return (() if self.joins else variables.OF_PLATFORM) + (
            variables.OF_APP if self.project else ()
        )

    @property
    def grace(self) -> int:
        return self.drain + _TO_EXIT

    @property
    def keys(self) -> list[str]:
        return sorted({key for service in self.services for key in service.keys})

    @property
    def top(self) -> str:
        """The project's top folder, from `out`."""
        return "/".join(".." for _ in self.out.parts)

    @property
    def dockerfile(self) -> str:
        return (self.out / "Dockerfile").as_posix()

    def environment(
        self, service: Service, servers: Iterable[str], jaeger: str = "jaeger"
    ) -> dict[str, str]:
        """The service's variables, but for its secrets."""
        return {
            "NATS_URL": nats_url(servers),
            "NATS_USER": "handloom",
            "HANDLOOM_DRAIN": str(self.drain),
            "HANDLOOM_LOG_FORMAT": "json",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{jaeger}:4318",
            # Jaeger takes only traces.
            "OTEL_METRICS_EXPORTER": "none",
            **({"HANDLOOM_JAEGER_URL": "http://localhost:16686"} if service.is_gateway else {}),
        }


def nats_url(servers: Iterable[str]) -> str:
    return ",".join(f"nats://{server}:4222" for server in servers)


def _workers(app: App, target: str) -> list[Service]:
    workers: list[Service] = []
    for port, member in enumerate(app.services(), GATEWAY_PORT + len(_PLATFORM)):
        name, nodes = _label(f"agent-{member}"), app.select([member])
        if any(worker.name == name for worker in workers):
            raise UsageError(f"{member!r} and another member would both be {name}. Rename one.")
        needs = list(_needs(nodes))
        workers.append(
            Service(
                name,
                ("serve", target, f"--app={app.name}", f"--only={member}"),
                port,
                extras=tuple(sorted({extra for extra, _ in needs if extra})),
                secrets=variables.FOR_WORKER,
                keys=tuple(sorted({key for _, key in needs if key})),
                addresses=tuple(address(app.name, node.name) for node in nodes),
            )
        )
    return workers


def _needs(nodes: Sequence[Node]) -> Iterator[tuple[str, str | None]]:
    """Each extra to install, with the variable of its key."""
    yield from (("a2a", node.token_env) for node in nodes if isinstance(node, A2AAgent))
    for agent in (node for node in nodes if isinstance(node, Agent)):
        for model in agent.models:
            yield model.served_by.extra, next(iter(key_variables(model)), None)
        for toolset in agent.toolsets:
            if isinstance(toolset, MCPTools):
                yield "mcp", toolset.token_env


def _checked_out(out: Path) -> Path:
    out = _inside(out)
    if out == Path() or not re.fullmatch(r"[\w./-]+", out.as_posix(), re.ASCII):
        raise UsageError("--out must be a folder of its own with a plain name, such as deploy.")
    return out


def _inside(path: Path) -> Path:
    try:
        return path.resolve().relative_to(Path.cwd())
    except ValueError:
        raise UsageError(
            f"{path} is outside this folder, from which images are built. Run the command in a "
            "folder that holds both the team file and --out."
        ) from None


def _label(name: str) -> str:
    """A DNS label has only ASCII, so a digest tells apart names that are in another script."""
    label = re.sub(r"[^a-z0-9]+", "-", name.lower())[:63].strip("-")
    if label and name.isascii():
        return label
    digest = sha256(os.fsencode(name)).hexdigest()[:8]
    return f"{label[:54].rstrip('-')}-{digest}".lstrip("-")
