"""The SDK's client for one address, with bounds on what the other side can do to this process."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import cast

import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError
from a2a.types import AgentCard
from a2a.utils import errors
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH

from handloom.errors import StepError
from handloom.telemetry import current_traceparent

logger = logging.getLogger(__name__)

LARGEST_RESPONSE = 32 * 2**20
PROMPTLY = 30.0
"""Seconds for a response that has no reason to be slow."""


class UnavailableError(StepError):
    """The agent did not answer, or said that it cannot just now."""

    def __init__(self, detail: str, *, delivered: bool) -> None:
        super().__init__("remote_unavailable", detail)
        self.delivered = delivered
        """The request may have been acted on."""


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float | None) -> None:
        self._url = httpx2.URL(url)
        self._body_seconds = min(timeout or PROMPTLY, PROMPTLY)
        # A compressed answer could be of any size.
        self._headers = {"Accept-Encoding": "identity"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    async def card(self) -> AgentCard:
        async with self._http() as http:
            return await self._card(http)

    @asynccontextmanager
    async def open(self, *, streaming: bool = False) -> AsyncIterator[tuple[Client, AgentCard]]:
        async with self._http() as http:
            card = await self._card(http)
            config = ClientConfig(
                streaming=streaming,
                httpx_client=http,
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            with named_errors():
                client = ClientFactory(config).create(card)
            yield client, card

    def _http(self) -> httpx2.AsyncClient:
        traceparent = current_traceparent()
        return httpx2.AsyncClient(
            headers=self._headers | ({"traceparent": traceparent} if traceparent else {}),
            timeout=PROMPTLY,
            # A message that is lost on a stale connection would have an unknown outcome.
            limits=httpx2.Limits(max_keepalive_connections=0),
            event_hooks={"response": [self._bound]},
        )

    async def _card(self, http: httpx2.AsyncClient) -> AgentCard:
        path = self._url.path.rstrip("/")
        path += "" if path.endswith(".json") else AGENT_CARD_WELL_KNOWN_PATH
        with named_errors():
            card = await A2ACardResolver(
                http, str(self._url.copy_with(path=path)), ""
            ).get_agent_card()
            # The card chooses the path alone, so the brief and the token go nowhere but to `url`.
            for interface in card.supported_interfaces:
                if interface.protocol_binding != "GRPC":
                    named = httpx2.URL(interface.url).raw_path
                    interface.url = str(self._url.copy_with(raw_path=named))
        return card

    async def _bound(self, response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise StepError("remote_malformed", "Its answer is compressed, which was ruled out.")
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        streams = is_stream and "text/event-stream" in response.request.headers["accept"]
        seconds = None if streams and response.is_success else self._body_seconds
        response.stream = _Bounded(cast("httpx2.AsyncByteStream", response.stream), seconds)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, seconds: float | None) -> None:
        self._body, self._chunks, self._size = body, aiter(body), 0
        self._deadline = seconds and asyncio.get_running_loop().time() + seconds

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await self._next()) is not None:
            self._size += len(chunk)
            if self._size > LARGEST_RESPONSE:
                limit = LARGEST_RESPONSE // 2**20
                raise StepError("remote_too_large", f"Its answer is larger than {limit} MiB.")
            yield chunk

    async def _next(self) -> bytes | None:
        try:
            async with asyncio.timeout_at(self._deadline):
                return await anext(self._chunks, None)
        except TimeoutError:
            raise StepError("remote_timeout", "It began an answer and never ended it.") from None

    async def aclose(self) -> None:
        await self._body.aclose()


@contextmanager
def named_errors() -> Iterator[None]:
    """Gives a reason to whatever the SDK raises. For a malformed answer, that may be anything."""
    try:
        yield
    except StepError:
        raise
    except Exception as error:
        logger.debug("An A2A request failed.", exc_info=True)
        raise _named(error) from None


def _named(error: Exception) -> StepError:
    said = str(error)[:500]
    match error, error.__cause__:
        case errors.TaskNotFoundError(), _:
            return StepError("remote_lost", "It no longer knows the task. Retry to start another.")
        case _, httpx2.ConnectError() | httpx2.ConnectTimeout():
            return UnavailableError(f"It cannot be reached. {said}", delivered=False)
        case _, httpx2.RequestError() as cause:
            return UnavailableError(f"Contact was lost ({cause!r}).", delivered=True)
        case _, httpx2.HTTPStatusError(response=response) if _is_passing(response.status_code):
            code = response.status_code
            return UnavailableError(f"It answered HTTP {code}.", delivered=code != 429)
        case _, httpx2.HTTPStatusError(response=response) if response.status_code in (401, 403):
            detail = f"It answered HTTP {response.status_code}. Check the token of `token_env`."
            return StepError("remote_refused", detail)
        case errors.InternalError(), _:
            return UnavailableError(f"It had an internal error: {said}", delivered=True)
        case (_, httpx2.HTTPStatusError()) | (errors.A2AError(), _) if _is_refusal(error):
            return StepError("remote_refused", f"It refused the request: {said}")
    return StepError("remote_malformed", f"Its answer is not valid A2A: {said}")


def _is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _is_refusal(error: Exception) -> bool:
    """The SDK raises its own class for what it cannot read, and for error codes new to it."""
    return (
        not isinstance(error, A2AClientError)
        or isinstance(error.__cause__, httpx2.HTTPStatusError)
        or str(error).startswith("JSON-RPC Error")
    )
