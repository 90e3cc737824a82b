"""The Compose stack, and its variants."""

from handloom.cli.deploy.shared import (
    JAEGER_ARGUMENTS,
    JAEGER_IMAGE,
    NATS_IMAGE,
    Json,
    as_yaml,
    literal,
    routes,
)
from handloom.cli.deploy.stack import Service, Stack, nats_url
from handloom.models.endpoint import SCRIPTED

_CLUSTER = ("nats", "nats-2", "nats-3")
_PROVIDER_PORT = 8079
_RESTART = {"restart": "unless-stopped"}


def files(stack: Stack) -> dict[str, str]:
    texts = {"compose.yaml": _main(stack), "compose.cluster.yaml": _cluster(stack)}
    if stack.project and stack.project.has_script:
        texts["compose.scripted.yaml"] = _scripted(stack, stack.project.target)
    return texts


def _main(stack: Stack) -> str:
    services = {service.name: _service(stack, service) for service in stack.services}
    if stack.joins:
        rest: Json = {"networks": {"default": {"name": f"{stack.joins}_default", "external": True}}}
    else:
        jaeger = {
            "image": JAEGER_IMAGE,
            "command": JAEGER_ARGUMENTS,
            "ports": ["127.0.0.1:16686:16686"],
            **_RESTART,
        }
        services = {"nats": _nats("nats.conf", "nats"), "jaeger": jaeger, **services}
        services["projector"]["volumes"] = ["projector:/data"]
        rest = {"volumes": {"nats": {}, "projector": {}}}
    return as_yaml(
        "docker compose up --build --wait\n"
        "Secrets come from .env. Put your own changes in compose.override.yaml.",
        {"name": stack.name, "services": services, **rest},
    )


def _cluster(stack: Stack) -> str:
    clients = {s.name: {"environment": {"NATS_URL": nats_url(_CLUSTER)}} for s in stack.services}
    if stack.joins:
        heading = f"For a platform that runs three NATS servers:\n{_how_to_start('cluster')}"
        return as_yaml(heading, {"services": clients})
    password = _secret("NATS_ROUTE_PASSWORD")
    # Not the lone server's volume: a cluster drops streams that it does not know.
    volumes = {name: f"nats-{number}" for number, name in enumerate(_CLUSTER, 1)}
    servers = {name: _nats("nats-cluster.conf", volume) for name, volume in volumes.items()}
    for name, server in servers.items():
        server["environment"] |= {
            "NATS_NAME": name,
            "NATS_ROUTE_PASSWORD": password,
            "NATS_ROUTES": routes(_CLUSTER, password),
        }
    return as_yaml(
        f"Three NATS servers, with a copy of every stream on each:\n{_how_to_start('cluster')}",
        {"services": servers | clients, "volumes": {volume: {} for volume in volumes.values()}},
    )


def _scripted(stack: Stack, target: str) -> str:
    # Workers accept a scripted provider only on loopback, so they join its network namespace.
    joined = {
        "network_mode": "service:provider",
        "environment": {SCRIPTED: f"http://127.0.0.1:{_PROVIDER_PORT}"},
    }
    provider = {
        "build": _build(stack, ("http",)),
        "command": literal(["provider", target, f"--port={_PROVIDER_PORT}"]),
        **_RESTART,
    }
    workers = {service.name: joined for service in stack.services if service.addresses}
    return as_yaml(
        "The team file's script answers in place of the models, so no key is needed:\n"
        + _how_to_start("scripted"),
        {"services": {"provider": provider, **workers}},
    )


def _how_to_start(variant: str) -> str:
    return (
        f"docker compose -f compose.yaml -f compose.{variant}.yaml up --build --wait\n"
        "With -f, Compose reads only the files named. Add -f compose.override.yaml if you have one."
    )


def _nats(configuration: str, volume: str) -> Json:
    mounted = dict.fromkeys(["nats.conf", configuration])
    return {
        "image": NATS_IMAGE,
        "command": ["--config", f"/etc/nats/{configuration}"],
        "environment": {"NATS_PASSWORD": _secret("NATS_PASSWORD")},
        "volumes": [f"{volume}:/data", *(f"./{name}:/etc/nats/{name}:ro" for name in mounted)],
        "stop_grace_period": "30s",
        **_RESTART,
    }


def _service(stack: Stack, service: Service) -> Json:
    # It has no spaces, because podman's API splits a health check at them.
    probe = (
        f"c=__import__('http.client').client.HTTPConnection('127.0.0.1:{service.port}');"
        "c.request('GET','/readyz');exit(c.getresponse().status!=200)"
    )
    return {
        "build": _build(stack, service.extras),
        "command": literal(service.command("127.0.0.1")),
        "environment": {
            **stack.environment(service, ["nats"]),
            **{name: _secret(name, stack) for name in service.secrets},
            # A worker that lacks its key says so, and exits.
            **{name: f"${{{name}:-}}" for name in (*service.keys, *service.settings)},
        },
        "env_file": [{"path": f"{service.name}.env", "required": False}],
        **({"ports": [f"127.0.0.1:{service.port}:{service.port}"]} if service.is_gateway else {}),
        "healthcheck": {
            "test": ["CMD", "python", "-Ic", probe],
            "interval": "10s",
            "start_period": "90s",
        },
        "stop_grace_period": f"{stack.grace}s",
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        **_RESTART,
    }


def _build(stack: Stack, extras: tuple[str, ...]) -> Json:
    arguments = {"EXTRAS": ",".join(extras)}
    return {"context": stack.top, "dockerfile": stack.dockerfile, "args": arguments}


def _secret(name: str, stack: Stack | None = None) -> str:
    if stack and name not in stack.generated:
        return f"${{{name}:?copy it to .env from join.env of the platform}}"
    return f"${{{name}:?handloom deploy writes it to .env}}"
