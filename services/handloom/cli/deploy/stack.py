"""What a team file needs in order to run as containers, on whichever platform."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

from handloom.bus.queue import consumer_name
from handloom.errors import UsageError
from handloom.models.endpoint import key_variables
from handloom.settings import Settings
from handloom.teams.agent import Agent
from handloom.teams.code_executor import CodeExecutor
from handloom.teams.loading import load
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
    keys: tuple[str, ...] = ()
    """The variables that hold the user's keys for it."""
    consumers: tuple[str, ...] = ()
    """Its nodes' durable consumers. Only a worker has any."""

    @property
    def is_gateway(self) -> bool:
        return self.name == "gateway"

    @property
    def secrets(self) -> tuple[str, ...]:
        """The variables that are generated for it."""
        return ("NATS_PASSWORD", "HANDLOOM_TOKEN") if self.is_gateway else ("NATS_PASSWORD",)

    def command(self, probes_host: str) -> list[str]:
        if self.is_gateway:
            return [*self.arguments, "--host=0.0.0.0", f"--port={self.port}"]
        return [*self.arguments, f"--health-host={probes_host}", f"--health-port={self.port}"]


@dataclass(frozen=True)
class Stack:
    name: str
    """A DNS label."""
    out: Path
    """Its path from the project's top folder, which is the build context."""
    team_file: Path
    target: str
    """The team file as a container's command names it."""
    services: list[Service]
    drain: int
    has_script: bool
    sandboxed: list[str]

    @classmethod
    def of(cls, target: str, app: str | None, out: Path, drain: int | None) -> Self:
        named = Settings.read(app=app).app
        file = load(target, named)
        app, out = file.app.name, _inside(out)
        if out == Path() or not re.fullmatch(r"[\w./-]+", out.as_posix(), re.ASCII):
            raise UsageError("--out must be a folder of its own with a plain name, such as deploy.")
        chosen = "" if Path(target).exists() else f":{target.rpartition(':')[2]}"
        path = _inside(file.path)
        target = f"./{path.as_posix()}{chosen}"

        services = [
            Service("gateway", ("gateway",), GATEWAY_PORT, ("http",)),
            Service("projector", ("projector",), GATEWAY_PORT + 1),
        ]
        for member in file.app.services():
            name, nodes = _label(f"agent-{member}"), file.app.select([member])
            if any(service.name == name for service in services):
                raise UsageError(f"{member!r} and another member would both be {name}. Rename one.")
            needs = list(_needs(nodes))
            services.append(
                Service(
                    name,
                    ("serve", target, f"--app={app}", f"--only={member}"),
                    GATEWAY_PORT + len(services),
                    extras=tuple(sorted({extra for extra, _ in needs if extra})),
                    keys=tuple(sorted({key for _, key in needs if key})),
                    consumers=tuple(consumer_name(address(app, node.name)) for node in nodes),
                )
            )
        return cls(
            # Many projects have a team.py, and they must not share containers and volumes.
            _label(named or f"{Path.cwd().name[:40]}-{app}"),
            out,
            path,
            target,
            services,
            round(Settings().drain) if drain is None else drain,
            has_script=hasattr(file.module, "script"),
            sandboxed=[n for n, node in file.app.nodes.items() if isinstance(node, CodeExecutor)],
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

    def environment(self, service: Service, servers: Iterable[str]) -> dict[str, str]:
        """The service's variables, but for its secrets."""
        return {
            "NATS_URL": nats_url(servers),
            "NATS_USER": "handloom",
            "HANDLOOM_DRAIN": str(self.drain),
            "HANDLOOM_LOG_FORMAT": "json",
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://jaeger:4318",
            # Jaeger takes only traces.
            "OTEL_METRICS_EXPORTER": "none",
            **({"HANDLOOM_JAEGER_URL": "http://localhost:16686"} if service.is_gateway else {}),
        }


def nats_url(servers: Iterable[str]) -> str:
    return ",".join(f"nats://{server}:4222" for server in servers)


def _needs(nodes: Iterable[Node]) -> Iterator[tuple[str, str | None]]:
    """Each extra to install, with the variable of its key."""
    for agent in (node for node in nodes if isinstance(node, Agent)):
        for model in agent.models:
            yield model.served_by.extra, next(iter(key_variables(model)), None)
        for toolset in agent.toolsets:
            if isinstance(toolset, MCPTools):
                yield "mcp", toolset.token_env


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
