"""Serves an ASGI app on loopback from a background thread."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
import uvloop
from starlette.types import ASGIApp

from handloom.errors import UsageError

_HOST = "127.0.0.1"
_BACKLOG = 4096


@contextmanager
def serving(app: ASGIApp, port: int) -> Iterator[str]:
    """Yields the server's URL. Leaving drops every connection at once."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        # Outlast every client's pool, so that none sends on a connection that is being closed.
        timeout_keep_alive=3600,
    )
    config.load()
    try:
        listener = socket.create_server((_HOST, port), backlog=_BACKLOG)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another, or 0 "
            "for any free one."
        ) from error
    url = f"http://{_HOST}:{listener.getsockname()[1]}"
    stop: Future[None] = Future()
    thread = threading.Thread(
        target=lambda: uvloop.run(_serve(config, listener, stop)),
        name="scripted-provider",
        daemon=True,
    )
    thread.start()
    try:
        yield url
    finally:
        stop.set_result(None)
        thread.join()
        listener.close()


async def _serve(config: uvicorn.Config, listener: socket.socket, stop: Future[None]) -> None:
    # `Server.serve` would log, poll for its exit, and wait for replies that are being held.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    await asyncio.wrap_future(stop)
    for acceptor in server.servers:
        acceptor.close()
    state = server.server_state
    for connection in list(state.connections):
        connection.transport.abort()
    await asyncio.gather(*state.tasks)
