"""Runs blocking code on daemon threads, so that it never queues and never holds up an exit.

Python joins a `ThreadPoolExecutor`'s threads before it exits, and a user's tool may never return.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any

_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_idle: list[_Inbox] = []


def in_background(work: Callable[[], Any]) -> asyncio.Future[Any]:
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=(inbox,), name="handloom", daemon=True).start()
    outcome: Future[Any] = Future()
    waited_for = asyncio.wrap_future(outcome)
    inbox.put((work, outcome))
    return waited_for


def _serve(inbox: _Inbox) -> None:
    while True:
        _run(*inbox.get())
        _idle.append(inbox)


def _run(work: Callable[[], Any], outcome: Future[Any]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
