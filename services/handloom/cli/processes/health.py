"""Liveness and readiness over HTTP, for services that have no HTTP server's packages."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Self

from handloom.errors import UsageError

_SECONDS_TO_ASK = 5


class Probes:
    """Answers while its block lasts, if it has a port. Set `ready` once the service has started.

    It answers from the service's own event loop, so a loop that is stuck fails liveness.
    """

    def __init__(self, host: str, port: int | None) -> None:
        self.ready: Callable[[], bool] = lambda: False
        self._host, self._port = host, port
        self._server: asyncio.Server | None = None

    async def __aenter__(self) -> Self:
        if self._port is not None:
            try:
                self._server = await asyncio.start_server(self._answer, self._host, self._port)
            except OSError as error:
                raise UsageError(
                    f"Cannot listen on {self._host}, port {self._port}: {error.strerror}. "
                    "Correct --health-host or --health-port."
                ) from None
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._server:
            self._server.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _SECONDS_TO_ASK)
            status = self._status(head)
            writer.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\n"
                "Content-Length: 0\r\nConnection: close\r\n\r\n".encode()
            )

    def _status(self, head: bytes) -> HTTPStatus:
        match head.split(b" ", 2):
            case [b"GET" | b"HEAD", b"/healthz", _]:
                return HTTPStatus.OK
            case [b"GET" | b"HEAD", b"/readyz", _]:
                return HTTPStatus.OK if self.ready() else HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.NOT_FOUND
