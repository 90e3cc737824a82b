"""Keeps memory bounded however many readers stall, even in the middle of a large value.

Readers of the same large body share one copy, and it is written in pieces, so that no connection
buffers it whole. Only a few such bodies are built at once.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from weakref import WeakValueDictionary

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PIECE = 64 << 10
_BUILDERS = 2
_LONGEST_TURN = 5.0


@dataclass
class _Body:
    """Bytes cannot be referred to weakly, and this can."""

    content: bytes


_being_sent: WeakValueDictionary[bytes, _Body] = WeakValueDictionary()


async def shared(bodies: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    """Ends at an empty body. `bodies` must keep no reference to what it has yielded."""
    async with aclosing(bodies):
        while (body := _one_copy(await anext(bodies, b""))).content:
            yield body.content


def _one_copy(content: bytes) -> _Body:
    if len(content) <= _PIECE:
        return _Body(content)
    return _being_sent.setdefault(sha256(content).digest(), _Body(content))


class Builders:
    """Takes turns at building what may be large: a result, or a line of an export."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_BUILDERS)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """A turn that lasts long is waiting for something, so it stops holding up the others."""
        await self._turns.acquire()
        # Cached, so that only the first call counts.
        release = cache(self._turns.release)
        timer = asyncio.get_running_loop().call_later(_LONGEST_TURN, release)
        try:
            yield
        finally:
            timer.cancel()
            release()


class InPieces:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A stream's heartbeat comes from another task, and must not land inside a frame.
        writing = asyncio.Lock()

        async def send_in_pieces(message: Message) -> None:
            body, start = message.get("body", b""), 0
            async with writing:
                while len(body) - start > _PIECE:
                    await send({**message, "body": body[start : start + _PIECE], "more_body": True})
                    start += _PIECE
                await send({**message, "body": body[start:]} if start else message)

        await self._app(scope, receive, send_in_pieces)
