"""Which exporters the standard `OTEL_*` variables ask for."""

import os
from typing import Any, Literal

from handloom.errors import UsageError

Signal = Literal["traces", "metrics"]

_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def chosen(signal: Signal) -> list[str]:
    """The names of the exporters' entry points. An OTLP endpoint alone is enough to choose OTLP."""
    if setting("OTEL_SDK_DISABLED") == "true":
        return []
    default = "otlp" if _otlp_setting(signal, "ENDPOINT") else ""
    listed = setting(f"OTEL_{signal.upper()}_EXPORTER") or default
    names = [name for part in listed.split(",") if (name := part.strip()) not in ("", "none")]
    return [_otlp(signal) if name == "otlp" else name for name in names]


def _otlp_setting(signal: Signal, name: str) -> str:
    specific = setting(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}")
    return specific or setting(f"OTEL_EXPORTER_OTLP_{name}")


def _otlp(signal: Signal) -> str:
    protocol = _otlp_setting(signal, "PROTOCOL") or "http/protobuf"
    if protocol not in _OTLP:
        raise UsageError(
            f"The OTLP protocol {protocol!r} is not supported. "
            f"Set OTEL_EXPORTER_OTLP_PROTOCOL to {' or '.join(_OTLP)}."
        )
    return _OTLP[protocol]


def load(signal: Signal, name: str) -> Any:
    from importlib.metadata import entry_points

    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    if name not in installed.names:
        raise UsageError(
            f"No exporter of {signal} named {name!r} is installed. Install its package, or set "
            f"OTEL_{signal.upper()}_EXPORTER to one of: {', '.join(sorted(installed.names))}, none."
        )
    return installed[name].load()()
