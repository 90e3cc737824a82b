"""The Kubernetes manifests. Kustomize adds the namespace, the secrets and NATS's configuration."""

import re

from handloom.bus.queue import node_consumer
from handloom.cli.deploy.shared import (
    JAEGER_ARGUMENTS,
    JAEGER_IMAGE,
    NATS_IMAGE,
    Json,
    as_yaml,
    literal,
    routes,
)
from handloom.cli.deploy.stack import GATEWAY_PORT, Service, Stack
from handloom.settings import Settings
from handloom_contracts.subjects import Subjects

_SERVERS = [f"nats-{number}.nats" for number in range(3)]
_RELEASE = re.compile(r"(?!(dev|latest)$)[A-Za-z0-9][\w.-]{0,63}")
_USER = 10001
_KEDA = {"matchLabels": {"kubernetes.io/metadata.name": "keda"}}
_JOINS = "handloom/platform"
"""Labels a namespace of agents with the platform that they send their traces to."""
_GATEWAY_LINGERS = 5
"""Seconds for which a stopping gateway still listens, while the cluster stops sending to it."""


def files(stack: Stack, registry: str, tag: str) -> dict[str, str]:
    def image(service: Service) -> str:
        return f"{registry}/{stack.name}-{'-'.join(service.extras) or 'core'}:{tag}"

    # A tag that is used again for other code must not name a release. A digest then does.
    release = tag if _RELEASE.fullmatch(tag) else None
    namespace = _object("v1", "Namespace", stack.name)
    deployments = [_deployment(stack, each, image(each), release) for each in stack.services]
    if stack.joins:
        namespace["metadata"]["labels"] = {_JOINS: stack.joins}
        applied = {"kubernetes/services.yaml": as_yaml("The agents.", namespace, *deployments)}
    else:
        gateway = _service("gateway", {"http": GATEWAY_PORT})
        applied = {
            "kubernetes/nats.yaml": as_yaml("Three NATS servers.", *_nats()),
            "kubernetes/jaeger.yaml": as_yaml(
                "Jaeger, which keeps traces in memory.", *_jaeger(stack)
            ),
            "kubernetes/services.yaml": as_yaml(
                "The gateway, the projector and any agents.", namespace, gateway, *deployments
            ),
        }
    configuration = [{"name": "nats", "files": ["nats.conf", "nats-cluster.conf"]}]
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "namespace": stack.name,
        "resources": list(applied),
        **({} if stack.joins else {"configMapGenerator": configuration}),
        "secretGenerator": [{"name": "handloom", "envs": [".env"]}],
    }
    build = f"docker build -f {stack.dockerfile} --build-arg"
    builds = {image(service): ",".join(service.extras) for service in stack.services}
    scaling = as_yaml("Each release has its own backlog. To scale on it, name one with --tag.")
    if release:
        scaling = as_yaml(
            "An example of scaling each agent on its backlog. It needs KEDA:\n"
            "kubectl apply -f kubernetes/scaling.yaml",
            *(_scaling(stack, each, release) for each in stack.services if each.addresses),
        )
    return {
        "kustomization.yaml": as_yaml("kubectl apply -k .", kustomization),
        **applied,
        **({"kubernetes/scaling.yaml": scaling} if stack.project else {}),
        "kubernetes/images.sh": f'set -e\ncd "$(dirname "$0")/../{stack.top}"\n'
        + "".join(f"{build} EXTRAS={extras} -t {name} .\n" for name, extras in builds.items()),
    }


def _deployment(stack: Stack, service: Service, image: str, release: str | None) -> Json:
    domain = f".{stack.joins}.svc" if stack.joins else ""
    servers = [server + domain for server in _SERVERS]
    environment = stack.environment(service, servers, f"jaeger{domain}")
    if release and service.addresses:
        environment["HANDLOOM_RELEASE"] = release
    container: Json = {
        "image": image,
        "args": literal(service.command("0.0.0.0")),
        "env": [
            *({"name": k, "value": v} for k, v in environment.items()),
            *map(_secret, (*service.secrets, *service.keys)),
            *(_secret(name, optional=True) for name in service.settings),
        ],
        "envFrom": [{"secretRef": {"name": service.name, "optional": True}}],
        **_probes(service.port, "/healthz", "/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("data", "tmp")],
    }
    grace = stack.grace
    if service.is_gateway:
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": _GATEWAY_LINGERS}}}
        grace += _GATEWAY_LINGERS
    volumes: list[Json] = [{"name": name, "emptyDir": {}} for name in ("data", "tmp")]
    pods = _pods(service.name, container, terminationGracePeriodSeconds=grace, volumes=volumes)
    strategy = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}
    return _object("apps/v1", "Deployment", service.name, strategy=strategy, **pods)


def _nats() -> list[Json]:
    container = {
        "image": NATS_IMAGE,
        "args": ["--config", "/etc/nats/nats-cluster.conf", "--http_port", "8222"],
        "env": [
            {"name": "NATS_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            _secret("NATS_PASSWORD"),
            _secret("NATS_ROUTE_PASSWORD"),
            {"name": "NATS_ROUTES", "value": routes(_SERVERS, "$(NATS_ROUTE_PASSWORD)")},
        ],
        **_probes(8222, "/healthz?js-enabled-only=true", "/healthz"),
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}},
        "volumeMounts": [
            {"name": "data", "mountPath": "/data"},
            {"name": "configuration", "mountPath": "/etc/nats"},
        ],
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": _selector("nats"),
    }
    volumes = [{"name": "configuration", "configMap": {"name": "nats"}}]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
    return [
        # Servers must find each other before any is ready.
        _service(
            "nats",
            {"client": 4222, "route": 6222, "monitor": 8222},
            clusterIP="None",
            publishNotReadyAddresses=True,
        ),
        _object(
            "apps/v1",
            "StatefulSet",
            "nats",
            serviceName="nats",
            replicas=len(_SERVERS),
            podManagementPolicy="Parallel",
            **_pods("nats", container, volumes=volumes, topologySpreadConstraints=[spread]),
            volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim}],
        ),
        _object(
            "policy/v1", "PodDisruptionBudget", "nats", maxUnavailable=1, selector=_selector("nats")
        ),
        _network_policy(
            "nats",
            {"ports": [{"port": 4222}]},
            {"ports": [{"port": 8222}], "from": [{"namespaceSelector": _KEDA}]},
        ),
    ]


def _jaeger(stack: Stack) -> list[Json]:
    container = {
        "image": JAEGER_IMAGE,
        "args": JAEGER_ARGUMENTS,
        # Go then collects its garbage before the pod is killed for it.
        "env": [{"name": "GOMEMLIMIT", "value": "800MiB"}],
        "readinessProbe": {"tcpSocket": {"port": 4318}},
        "resources": {"limits": {"memory": "1Gi"}},
    }
    joined = {"namespaceSelector": {"matchLabels": {_JOINS: stack.name}}}
    senders = {"ports": [{"port": 4318}], "from": [joined]}
    return [
        _service("jaeger", {"otlp": 4318, "ui": 16686}),
        _object("apps/v1", "Deployment", "jaeger", **_pods("jaeger", container)),
        _network_policy("jaeger", *([] if stack.project else [senders])),
    ]


def _scaling(stack: Stack, service: Service, release: str) -> Json:
    source = {
        "natsServerMonitoringEndpoint": f"nats.{stack.joins or stack.name}.svc:8222",
        "account": "$G",
        "stream": Subjects(Settings().tenant).store("events"),
        "lagThreshold": "200",
    }
    scaled = _object(
        "keda.sh/v1alpha1",
        "ScaledObject",
        service.name,
        scaleTargetRef={"name": service.name},
        minReplicaCount=1,
        maxReplicaCount=10,
        triggers=[
            {"type": "nats-jetstream", "metadata": source | {"consumer": consumer}}
            for consumer in (node_consumer(each, release) for each in service.addresses)
        ],
    )
    scaled["metadata"]["namespace"] = stack.name
    return scaled


def _object(version: str, kind: str, name: str, **spec: object) -> Json:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _service(name: str, ports: dict[str, int], **spec: object) -> Json:
    listed = [{"name": use, "port": port} for use, port in ports.items()]
    return _object("v1", "Service", name, selector={"app": name}, ports=listed, **spec)


def _network_policy(name: str, *exceptions: Json) -> Json:
    """Keeps other namespaces from ports that ask for no credentials."""
    ingress = [{"from": [{"podSelector": {}}]}, *exceptions]
    return _object(
        "networking.k8s.io/v1", "NetworkPolicy", name, podSelector=_selector(name), ingress=ingress
    )


def _selector(name: str) -> Json:
    return {"matchLabels": {"app": name}}


def _pods(name: str, container: Json, **spec: object) -> Json:
    confined = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{"name": name, **container, "securityContext": confined}],
        **spec,
    }
    return {
        "selector": _selector(name),
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }


def _probes(port: int, alive: str, ready: str) -> Json:
    def probe(path: str, seconds: int, failures: int) -> Json:
        return {
            "httpGet": {"path": path, "port": port},
            "periodSeconds": seconds,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        }

    return {
        "startupProbe": probe(alive, 2, 150),
        "livenessProbe": probe(alive, 10, 6),
        "readinessProbe": probe(ready, 5, 2),
    }


def _secret(name: str, **options: bool) -> Json:
    reference = {"name": "handloom", "key": name, **options}
    return {"name": name, "valueFrom": {"secretKeyRef": reference}}
