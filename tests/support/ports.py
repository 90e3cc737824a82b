"""Ports for programs that must be told theirs before they start.

A port that the system chose may be given to anyone once it is let go. These lie below that range,
and each is claimed until this process ends, so tests that run side by side never share one.
"""

import atexit
import socket
from contextlib import suppress

_PORTS = range(12_000, 22_000)


def free_port():
    for port in _PORTS:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):
            # On a twin of the port, which leaves the port itself free for both TCP and UDP.
            claim.bind(("127.0.0.1", port + len(_PORTS)))
            socket.create_server(("127.0.0.1", port)).close()
            atexit.register(claim.close)
            return port
        claim.close()
    raise RuntimeError(f"No port in {_PORTS} is free.")


def free_ports(count):
    return [free_port() for _ in range(count)]
