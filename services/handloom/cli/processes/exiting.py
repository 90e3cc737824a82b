"""Python waits for every thread before it exits, and a user's tool may never return."""

import os
import sys
import threading
from contextlib import suppress

_SECONDS_TO_EXIT = 1.0


def abandon_stuck_threads(status: int) -> None:
    """Call it as the process starts to exit. Without a stuck thread, it changes nothing."""

    def leave() -> None:
        others = set(threading.enumerate()) - {threading.main_thread()}
        if not all(thread.daemon for thread in others):
            for stream in sys.stdout, sys.stderr:
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    timer = threading.Timer(_SECONDS_TO_EXIT, leave)
    timer.daemon = True
    timer.start()
