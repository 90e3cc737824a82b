"""Makes SIGTERM drain the workers that a program hosts with `serve`, before the program ends.

A program that handles SIGTERM itself is left alone: its workers drain when it leaves their blocks.
"""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager

from handloom.worker.worker import Worker

_workers: dict[Worker, asyncio.AbstractEventLoop] = {}


@contextmanager
def drained_on_sigterm(worker: Worker, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    _workers[worker] = loop
    _replace_handler(signal.SIG_DFL, _drain)
    try:
        yield
    finally:
        del _workers[worker]
        if not _workers:
            _replace_handler(_drain, signal.SIG_DFL)


def _replace_handler(old: object, new: Callable[..., None] | signal.Handlers) -> None:
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread and signal.getsignal(signal.SIGTERM) == old:
        signal.signal(signal.SIGTERM, new)


def _drain(*_: object) -> None:
    """The exit comes last, because `asyncio.run` answers it by cancelling every task."""

    def drain_and_exit() -> None:
        wait(
            asyncio.run_coroutine_threadsafe(worker.drain(), loop)
            for worker, loop in _workers.copy().items()
        )
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    signal.signal(signal.SIGTERM, _exit)
    threading.Thread(target=drain_and_exit, name="handloom-drain", daemon=True).start()


def _exit(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise SystemExit(128 + signal.SIGTERM)
