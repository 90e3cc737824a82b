"""What A2A agents' cards say of them. The worker that calls one publishes it for all to use."""

from base64 import b64decode

from handloom.bus.bus import Bus
from handloom_contracts.subjects import address
from handloom_contracts.topology import NodeSpec, S, Spec, rebuilt, walk


async def publish(bus: Bus, app: str, node: str, description: str) -> None:
    await bus.js.publish(_subject(bus, app, node), description.encode())


async def described(bus: Bus, spec: S, app: str) -> S:
    """The spec, with the latest description of each node that takes its own from a card."""
    if not any(map(_wants_description, walk(spec))):
        return spec
    app = spec.app or app
    if _wants_description(spec):
        last = await bus.js.last(bus.registry.stream, _subject(bus, app, spec.name)) or {}
        return rebuilt(spec, description=b64decode(last.get("data", "")).decode())
    members = [await described(bus, member, app) for member in spec.members]  # type: ignore[type-var]
    return rebuilt(spec, members=members)


def _wants_description(spec: Spec) -> bool:
    return isinstance(spec, NodeSpec) and spec.described_by_card and not spec.description


def _subject(bus: Bus, app: str, node: str) -> str:
    return bus.subjects.under("registry", "description", address(app, node))
