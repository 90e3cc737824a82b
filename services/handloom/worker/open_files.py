"""How many steps this process can run before it has no file descriptors left for their calls."""

import resource
from contextlib import suppress

_RESERVED = 96
"""For the connections to NATS, MCP servers and collectors, and for Python itself."""
_PER_STEP = 3
"""A connection to the model's provider, which stays open while a tool opens files of its own."""
# macOS reports no hard limit, and may still refuse more than the second of these.
_WANTED = (65536, 10240)


def steps_that_fit() -> int:
    """First raises the soft limit of open files, as far as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        soft = _WANTED[0]
    for wanted in _WANTED:
        if (allowed := wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)) > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                soft = allowed
    return max((soft - _RESERVED) // _PER_STEP, 4)
