"""The files that both platforms use, and how YAML is written."""

import json
import re
from collections.abc import Iterable
from importlib.resources import files as resources
from typing import Any

import yaml

NATS_IMAGE = "nats:2.15.1"
JAEGER_IMAGE = "jaegertracing/jaeger:2.10.0"
JAEGER_TRACES = 5000
"""Jaeger keeps traces in memory. Its own limit of 100,000 leaves 10 KiB for each in 1 GiB."""
JAEGER_ARGUMENTS = [
    f"--set=extensions.jaeger_storage.backends.some_storage.memory.max_traces={JAEGER_TRACES}"
]

Json = dict[str, Any]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        short = all(isinstance(item, str) for item in data) and len(str(data)) < 80
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=short)


_Dumper.add_representer(list, _Dumper.represent_list)


def files(*, with_nats: bool) -> dict[str, str]:
    nats = {name: template(name) for name in ("nats.conf", "nats-cluster.conf") if with_nats}
    return nats | {".gitignore": "*.env\n*.new\n"}


def template(name: str, **blanks: str) -> str:
    text = (resources(__package__) / "templates" / name).read_text()
    return re.sub(r"@([A-Z]+)@", lambda blank: blanks[blank[1]], text)


def as_yaml(comment: str, *documents: Json) -> str:
    heading = "".join(f"# {line}\n" for line in comment.splitlines())
    return heading + yaml.dump_all(
        documents, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True
    )


def literal(arguments: Iterable[str]) -> list[str]:
    """Compose and Kubernetes both read `$` as the start of a variable."""
    return [argument.replace("$", "$$") for argument in arguments]


def routes(servers: Iterable[str], password: str) -> str:
    """The value of NATS_ROUTES. A NATS configuration cannot put a variable inside a URL."""
    return json.dumps([f"nats://route:{password}@{server}:6222" for server in servers])
