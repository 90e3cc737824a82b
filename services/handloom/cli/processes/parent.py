"""A child process's link to its parent: one end of a socket pair that `children.py` made.

The child writes to it when it is ready. However the parent dies, the kernel closes the other end,
and the child then stops too.
"""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

GRACE = 5.0
"""Seconds that a child gets to stop in order, before it is killed."""

_parent: socket.socket | None = None


def report_ready() -> None:
    """Tells the parent, if there is one, that this service takes work now."""
    if _parent:
        with suppress(OSError):
            _parent.send(b"\n")


def attach() -> None:
    """Takes the socket's file descriptor from the first argument of this process."""
    global _parent
    _parent = socket.socket(fileno=int(sys.argv.pop(1)))
    _parent.set_inheritable(False)
    threading.Thread(target=_end_with, args=[_parent], name="parent", daemon=True).start()


def _end_with(parent: socket.socket) -> None:
    with suppress(OSError):
        parent.recv(1)
    # Nobody reads the output now, and a tool that prints must not fail for that.
    for output in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE)
    os.killpg(0, signal.SIGKILL)
