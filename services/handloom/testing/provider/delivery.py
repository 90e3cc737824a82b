"""Sends replies and errors, at the pace and with the breaks that the script asked for."""

import asyncio

from pydantic_core import to_json
from starlette.types import Send

from handloom.testing.provider import families
from handloom.testing.provider.answers import Fail, Hold, Say
from handloom.testing.provider.apis import Endpoint
from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.reply import compose
from handloom.testing.provider.request import Json, Request
from handloom.testing.provider.wire.sse import PAUSE

_MESSAGES = {
    401: "The API key is not valid.",
    404: "The model does not exist or you do not have access to it.",
    429: "Rate limit reached. Please try again later.",
    503: "The model is overloaded. Please try again later.",
    529: "Overloaded",
}
_QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."


async def deliver(send: Send, endpoint: Endpoint, request: Request, answer: Say | Fail) -> None:
    if isinstance(answer, Fail):
        await send_error(send, endpoint, _error(answer))
        return
    reply = compose(answer, request, reasons=families.reasons(request))
    if answer.delay:
        await asyncio.sleep(answer.delay)
    if request.stream:
        await _stream(send, endpoint, answer, b"".join(endpoint.wire.stream(request, reply)))
        return
    if answer.hold:
        await _wait(answer.hold)
    if answer.cut_after is None and answer.error_after is None:
        await _send_json(send, 200, endpoint.wire.write(request, reply), [])
    else:
        await send_error(send, endpoint, _error(Fail(500)))


async def send_error(send: Send, endpoint: Endpoint, error: ApiError) -> None:
    headers = []
    # Gemini gives the wait in the body alone.
    if error.retry_after is not None and endpoint.api != "gemini":
        headers.append((b"retry-after", b"%g" % error.retry_after))
    await _send_json(send, *endpoint.wire.error(error), headers)


def _error(fail: Fail) -> ApiError:
    usual = _MESSAGES.get(fail.status, "The request could not be processed.")
    message = fail.message or (_QUOTA_MESSAGE if fail.quota else usual)
    return ApiError(fail.status, message, retry_after=fail.retry_after, quota=fail.quota)


async def _send_json(send: Send, status: int, body: Json, extra: list[tuple[bytes, bytes]]) -> None:
    content = to_json(body)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
    await send({"type": "http.response.start", "status": status, "headers": headers + extra})
    await send({"type": "http.response.body", "body": content})


async def _stream(send: Send, endpoint: Endpoint, say: Say, events: bytes) -> None:
    opening, *chunks, ending = events.split(PAUSE)
    if say.cut_after is not None:
        chunks, ending = chunks[: say.cut_after], b""
    if say.error_after is not None:
        chunks = chunks[: say.error_after]
        ending = endpoint.wire.stream_error(b"".join([opening, *chunks]))
    headers = [(b"content-type", b"text/event-stream; charset=utf-8")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})

    # What need not wait goes out in one write.
    unsent = bytearray(opening)

    async def flush(*, more: bool = True) -> None:
        await send({"type": "http.response.body", "body": bytes(unsent), "more_body": more})
        unsent.clear()

    for position, piece in enumerate([*chunks, ending]):
        if say.hold and position == min(say.hold.after, len(chunks)):
            await flush()
            await _wait(say.hold)
        if say.chunk_delay and position < len(chunks):
            await flush()
            await asyncio.sleep(say.chunk_delay)
        unsent += piece
    await flush(more=False)


async def _wait(hold: Hold) -> None:
    hold.reached.set()
    try:
        # Shielded, since other replies may be waiting on the same hold.
        await asyncio.shield(asyncio.wrap_future(hold.released))
    except asyncio.CancelledError:
        hold.disconnected.set()
        raise
