"""Listens, serves, and stops in order."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from sse_starlette.sse import AppStatus

from handloom.client import Client
from handloom.errors import UsageError
from handloom.gateway.app import create_app
from handloom.gateway.identity.tokens import Tokens

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(socket.getaddrinfo(host, port, family)[0][4], family=family)
    except socket.gaierror:
        raise UsageError(f"{host!r} is not an address. Give another with --host.") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port."
        ) from None
    # Connections inherit this. Without it, a body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def serving(client: Client, tokens: Tokens, listener: socket.socket) -> AsyncIterator[None]:
    """Leaving ends event streams at once, and gives other requests `HANDLOOM_DRAIN` to finish."""
    config = uvicorn.Config(
        create_app(client, tokens),
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        headers=list(_HEADERS.items()),
        # Outlast a load balancer's idle connections, so that none is used as it closes.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=round(client.settings.drain),
    )
    config.load()
    # `Server.serve` would take over the process's signals.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.on_tick(0)
    await server.startup([listener])
    ticking = asyncio.create_task(server.main_loop())
    try:
        yield
    finally:
        ticking.cancel()
        AppStatus.should_exit = True
        try:
            await server.shutdown()
        finally:
            AppStatus.should_exit = False
