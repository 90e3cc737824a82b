"""Small records that belong to no thread's log, such as memory and secrets.

They share the stream of large values, under subjects that no object has. So a tenant needs no
further stream or permission, and nothing that reads the log meets them.
"""

from base64 import b64decode
from hashlib import sha256

from pydantic_core import to_json

from handloom.bus.bus import Bus
from handloom.bus.jetstream import Stored


def record_subject(bus: Bus, kind: str, *tokens: str) -> str:
    # An object's chunks begin with a thread's token, in which `~` is always encoded.
    return ".".join(("$O", bus.blobs.bucket, "C", f"~{kind}", *tokens))


def digest(*parts: object) -> str:
    """One short token for any texts, so that none can reach into another's subject."""
    return sha256(to_json(parts)).hexdigest()[:32]


async def latest(bus: Bus, subject: str) -> Stored | None:
    found = await bus.js.last(bus.blobs.stream, subject)
    if not found:
        return None
    return Stored(found["seq"], found["subject"], b64decode(found.get("data", "")))


async def overwrite(bus: Bus, subject: str, up_to: int | None = None) -> None:
    """Removes the messages from the disk. Oldest first, so no older one is ever the latest."""
    while found := await bus.js.next(bus.blobs.stream, subject, 0):
        if up_to is not None and found.sequence > up_to:
            return
        await bus.js.delete(bus.blobs.stream, found.sequence)
