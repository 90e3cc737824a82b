"""The same client for scripts and notebooks. Its event loop runs in a thread of its own."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from anyio.from_thread import BlockingPortal

from handloom.client.client import Client

P = ParamSpec("P")
T = TypeVar("T")


def _call(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.call(partial(method, self._client, *args, **kwargs))

    call.__doc__ = method.__doc__
    return call


def _iterate(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T]],
) -> Callable[Concatenate["BlockingClient", P], Iterator[T]]:
    def iterate(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._client, *args, **kwargs)
        try:
            with suppress(StopAsyncIteration):
                while True:
                    yield self._portal.call(items.__anext__)
        finally:
            with suppress(RuntimeError):
                self._portal.call(items.aclose)

    iterate.__doc__ = method.__doc__
    return iterate


class BlockingClient:
    """Get one from `with handloom.connect() as client`."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self._portal, self._client = portal, client

    start = _call(Client.start)
    submit = _call(Client.submit)
    run = _call(Client.run)
    result = _call(Client.result)
    stream = _iterate(Client.stream)
    follow = _iterate(Client.follow)

    approve = _call(Client.approve)
    reject = _call(Client.reject)
    resolve = _call(Client.resolve)
    cancel = _call(Client.cancel)
    stop = _call(Client.stop)
    retry = _call(Client.retry)

    fork = _call(Client.fork)
    export = _call(Client.export)
    export_lines = _iterate(Client.export_lines)
    import_thread = _call(Client.import_thread)
    erase = _call(Client.erase)
    backup = _call(Client.backup)
    restore = _call(Client.restore)

    events = _iterate(Client.events)
    snapshot = _call(Client.snapshot)
    requests = _call(Client.requests)
    why = _call(Client.why)
    agents = _call(Client.agents)
    team = _call(Client.team)
    replicas = _call(Client.replicas)
    teams = _call(Client.teams)
    parked = _call(Client.parked)

    threads = _call(Client.threads)
    runs = _call(Client.runs)
    forks = _call(Client.forks)
    inbox = _call(Client.inbox)
