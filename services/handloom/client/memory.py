"""A user's memory, as staff read and change it."""

from functools import partial

from handloom.bus.bus import Bus
from handloom.bus.memory import StoredMemory
from handloom.errors import NotFoundError, UsageError
from handloom.user_code.memory import Memory


async def memory_of(bus: Bus, user: str, app: str | None) -> Memory:
    """`app` may be left out in a tenant that has only one."""
    if not isinstance(user, str) or not user or user.encode(errors="replace").decode() != user:
        raise UsageError("Name the user whose memory it is, in valid Unicode.")
    apps = sorted({deployment.app for deployment in await bus.registry.teams()})
    known = ", ".join(apps) or "none"
    if app is None and len(apps) != 1:
        raise UsageError(f"Name the app whose memory it is (deployed: {known}).")
    if app is not None and app not in apps:
        raise NotFoundError(f"No app named {app[:100]!r} is deployed (deployed: {known}).")
    return Memory(partial(StoredMemory, bus, app or apps[0], user))
