"""JetStream's protocol: `api` has its calls, and `channel` carries them through outages."""

from handloom.bus.jetstream.api import EXPECTED, JetStream, Stored, copy_in
from handloom.bus.jetstream.channel import RefusedError

__all__ = ["EXPECTED", "JetStream", "RefusedError", "Stored", "copy_in"]
