"""All that rests on nats-py's private members. Check it before you raise nats-py's upper bound."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from nats.aio.client import Client, Srv
from nats.aio.subscription import Subscription
from nats.aio.transport import TcpTransport
from nats.js.manager import JetStreamManager


class _Socket(TcpTransport):
    """Loses what is written once it has broken, where nats-py would raise in the task that wrote.

    The read loop notices the break, and reconnects.
    """

    def __init__(self, connected: TcpTransport) -> None:
        vars(self).update(vars(connected))

    def write(self, payload: bytes) -> None:
        self.writelines([payload])

    def writelines(self, payload: list[bytes]) -> None:
        if self._io_writer and not self._io_writer.is_closing():
            self._io_writer.writelines(payload)

    async def drain(self) -> None:
        with suppress(OSError):
            await super().drain()  # type: ignore[no-untyped-call]

    def abort(self) -> None:
        if self._io_writer:
            self._io_writer.transport.abort()


class HardyClient(Client):
    _has_reconnected = False
    on_denial: Callable[[str], object] | None = None
    """Is given the server's words, in lower case, when it denies the use of a subject."""

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        # An account's own limit comes in a second INFO, from which nats-py does not take it.
        self._max_payload = info.get("max_payload", self._max_payload)
        await super()._process_info(info, initial_connection)

    async def _process_err(self, err_msg: str) -> None:
        if self.on_denial and "permissions violation" in err_msg:
            self.on_denial(err_msg.strip("'"))
        else:
            await super()._process_err(err_msg)

    async def _connect_to_server(self, s: Srv) -> None:
        # A first handshake that fails also leaves it closed, but is to be tried again.
        if self.is_closed and self._has_reconnected:
            # `wait_for` can swallow the cancellation that `close` sent, and the process never ends.
            raise asyncio.CancelledError
        await super()._connect_to_server(s)
        if isinstance(self._transport, TcpTransport):
            self._transport = _Socket(self._transport)

    async def _attempt_reconnect(self) -> None:
        self._has_reconnected = True
        # Closing would first wait for a server that has gone silent to take what is unsent.
        if isinstance(self._transport, _Socket):
            self._transport.abort()
        await super()._attempt_reconnect()

    @staticmethod
    def _parse_header_lines(raw: bytes) -> dict[str, str]:
        # nats-py looks at each character of each name, which took a fifth of a worker's time.
        lines = (line.partition(":") for line in raw.decode(errors="replace").split("\r\n"))
        return {name: value.strip() for name, colon, value in lines if colon}


class Manager(JetStreamManager):
    """nats-py's stream and consumer calls, sent by a function that outlasts an outage."""

    def __init__(self, nats: Client, prefix: str, send: Callable[..., Awaitable[Any]]) -> None:
        super().__init__(nats, prefix)
        self._send = send

    async def _api_request(self, req_subject: str, req: bytes = b"", timeout: float = 5) -> Any:
        return await self._send(req_subject, req)


async def stop_deliveries(nats: Client, subscription: Subscription) -> None:
    """Returns when the last message has come. What has come is still handled.

    nats-py's own `drain` would subscribe again after a reconnect, if it were cut short.
    """
    await nats._send_unsubscribe(subscription._id)
    for _ in range(2):  # The first ping may overtake what is buffered.
        await nats.flush()
