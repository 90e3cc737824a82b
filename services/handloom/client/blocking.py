"""The same client for scripts and notebooks. Its event loop runs in a thread of its own.

Type checkers and editors read `blocking.pyi`, which `python -m tests.client.stub` writes.
"""

import inspect
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from functools import partial, wraps
from operator import attrgetter
from typing import Any

from anyio.from_thread import BlockingPortal

from handloom.client.client import Client


class BlockingClient:
    """Get one from `with handloom.connect() as client`."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self._portal, self._client = portal, client


def _blocking(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: BlockingClient, /, *args: Any, **kwargs: Any) -> Any:
        result = self._portal.call(partial(method, self._client, *args, **kwargs))
        return _iterate(self._portal, result) if inspect.isasyncgen(result) else result

    return call


def _iterate(portal: BlockingPortal, items: AsyncGenerator[Any]) -> Iterator[Any]:
    try:
        with suppress(StopAsyncIteration):
            while True:
                yield portal.call(items.__anext__)
    finally:
        # The portal is gone if the caller kept the iterator past its `with` block.
        with suppress(RuntimeError):
            portal.call(items.aclose)


for _name, _member in vars(Client).items():
    if isinstance(_member, property):
        setattr(BlockingClient, _name, property(attrgetter(f"_client.{_name}")))
    elif not _name.startswith("_"):
        setattr(BlockingClient, _name, _blocking(_member))
