"""SDK clients, kept for each endpoint and event loop.

An HTTP pool scans all its connections whenever a call starts or ends, so one pool with thousands
of calls in flight spends its time scanning. An endpoint therefore has one client, and gains
another whenever all of its clients are full.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from handloom.models.adapter import Adapter
from handloom.models.endpoint import Endpoint, is_loopback
from handloom.models.sdks import tls

if TYPE_CHECKING:
    import httpx2

CALLS_PER_CLIENT = 16
_CONNECT_SECONDS = 30


@dataclass
class _Clients:
    free: dict[Endpoint, list[Any]] = field(default_factory=dict)
    """Each client, once for every further call that it can take."""
    pools: "list[httpx2.AsyncClient]" = field(default_factory=list)


_by_loop: dict[asyncio.AbstractEventLoop, _Clients] = {}


@contextmanager
def borrow(adapter: type[Adapter], endpoint: Endpoint) -> Iterator[Any]:
    if endpoint.client is not None:
        yield endpoint.client
        return
    clients = _of_this_loop()
    free = clients.free.setdefault(endpoint, [])
    if not free:
        clients.pools.append(http := _pool(endpoint))
        free += [adapter.connect(endpoint, http, tls())] * CALLS_PER_CLIENT
    client = free.pop()
    try:
        yield client
    finally:
        free.append(client)


async def close_clients() -> None:
    """Closes this event loop's connections. A user's own client is left open."""
    for http in _by_loop.pop(asyncio.get_running_loop(), _Clients()).pools:
        await http.aclose()


def _of_this_loop() -> _Clients:
    loop = asyncio.get_running_loop()
    if loop not in _by_loop:
        for other in list(_by_loop):
            if other.is_closed():
                _by_loop.pop(other, None)
        _by_loop[loop] = _Clients()
    return _by_loop[loop]


def _pool(endpoint: Endpoint) -> "httpx2.AsyncClient":
    import httpx2

    # Redirects stay off, since following one could take a key to another host.
    return httpx2.AsyncClient(
        verify=tls(),
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=CALLS_PER_CLIENT),
        trust_env=not is_loopback(endpoint.url),
    )
