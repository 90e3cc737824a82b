"""Which public keys each app's workers check answers with, so that clients know to sign.

It outlasts the workers. It is advice only: a worker trusts nothing but its own settings.
"""

from base64 import b64decode

from handloom.bus.bus import Bus
from handloom_contracts.subjects import token


async def announce_keys(bus: Bus, app: str) -> None:
    if (keys := bus.settings.answer_public_keys) != await announced_keys(bus, app):
        await bus.js.publish(_subject(bus, app), " ".join(keys).encode())


async def announced_keys(bus: Bus, app: str) -> tuple[str, ...]:
    last = await bus.js.last(bus.registry.stream, _subject(bus, app))
    return tuple(b64decode(last.get("data", "")).decode(errors="replace").split()) if last else ()


def _subject(bus: Bus, app: str) -> str:
    return bus.subjects.under("registry", "keys", token(app))
