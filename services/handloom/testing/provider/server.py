"""The scripted provider itself: it admits requests, answers them and keeps the record."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self

from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.errors import UsageError
from handloom.testing.provider.answers import Say
from handloom.testing.provider.apis import ENDPOINTS, Endpoint
from handloom.testing.provider.delivery import deliver, send_error
from handloom.testing.provider.errors import ApiError, Rejection
from handloom.testing.provider.families import is_ollama
from handloom.testing.provider.loopback import serving
from handloom.testing.provider.request import Request
from handloom.testing.provider.script import Player, Script


class ScriptedProvider:
    """A loopback server that speaks the providers' APIs, and refuses what they refuse.

        with ScriptedProvider({"writer": [Call("add", {"a": 3, "b": 4}), "It is 7."]}) as provider:
            ...  # run the team with `provider.env` in its environment
            provider.verify()

    A script is a function from a `Request` to an answer, or a mapping. There, the first key that
    equals the request's agent or model wins, or else the first found in its system prompt. A list
    under a key is played in order, one item a request, so parallel calls are a list inside it.
    Any other value answers every time.

    A plain function runs in a thread of its own and may block. An async one runs on the server's
    event loop, and costs less. `windows` gives models a context window, in tokens.
    """

    def __init__(
        self,
        script: Script | None = None,
        *,
        port: int = 0,
        windows: Mapping[str, int] | None = None,
        record: bool = True,
    ) -> None:
        self.windows = dict(windows or {})
        self.requests: list[Request] = []
        """The accepted requests, in order. Empty with `record=False`."""
        self.overflows: list[Request] = []
        """The valid requests that did not fit their window. Empty with `record=False`."""
        self.rejections: list[Rejection] = []
        self.errors: list[BaseException] = []
        """The script's faults: requests that it had no answer for, and whatever it raised."""
        self._player = Player(script)
        self._port = port
        self._record = record
        self._url: str | None = None
        self._running = ExitStack()

    def __enter__(self) -> Self:
        routes = [
            Route(path, _App(partial(self._handle, endpoint)), methods=["POST"])
            for endpoint in ENDPOINTS
            for path in endpoint.paths
        ]
        self._url = self._running.enter_context(serving(Router(routes), self._port))
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @property
    def url(self) -> str:
        if self._url is None:
            raise UsageError("The provider has not started. Use `with ScriptedProvider() as ...`.")
        return self._url

    @property
    def env(self) -> dict[str, str]:
        """The environment that sends every model of a Handloom process here."""
        return {"HANDLOOM_SCRIPTED_PROVIDER": self.url}

    @property
    def script(self) -> Script | None:
        """Setting it starts its lists from the beginning."""
        return self._player.script

    @script.setter
    def script(self, script: Script | None) -> None:
        self._player = Player(script)

    def skip(self, agent: str | None, model: str | None) -> None:
        """Passes over the answer to a call that another process has already played."""
        self._player.skip(agent, model)

    def verify(self) -> None:
        """Raises AssertionError if a request was malformed or the script failed."""
        faults = [*map(str, self.rejections), *map(_describe, self.errors)]
        if faults:
            cause = self.errors[0] if self.errors else None
            raise AssertionError("\n- ".join(["The scripted provider saw:", *faults])) from cause

    async def _handle(self, endpoint: Endpoint, scope: Scope, receive: Receive, send: Send) -> None:
        http = HttpRequest(scope, receive)
        try:
            request = self._admit(endpoint, http, await http.body())
        except ClientDisconnect:
            return
        except ApiError as error:
            await send_error(send, endpoint, error)
            return
        answering = asyncio.create_task(self._answer(endpoint, request, send))
        leaving = asyncio.ensure_future(receive())
        await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        leaving.cancel()
        if answering.cancel():
            request.disconnected.set()
        with suppress(asyncio.CancelledError):
            await answering

    def _admit(self, endpoint: Endpoint, http: HttpRequest, body: bytes) -> Request:
        try:
            request = _read(endpoint, http, body)
        except ApiError as error:
            self.rejections.append(Rejection(endpoint.api, error.rule, error.message, body))
            raise
        if window := self._exceeded_window(request):
            if self._record:
                self.overflows.append(request)
            if not is_ollama(request.model):
                raise endpoint.wire.overflow(request, window)
        elif self._record:
            self.requests.append(request)
        return request

    def _exceeded_window(self, request: Request) -> int | None:
        window = self.windows.get(request.model)
        return window if window and request.input_tokens > window else None

    async def _answer(self, endpoint: Endpoint, request: Request, send: Send) -> None:
        try:
            # Ollama cuts a prompt to its window, and answers whatever is left.
            window = self._exceeded_window(request)
            cut = Say("I read only a part of that.", input_tokens=window) if window else None
            await deliver(send, endpoint, request, cut or await self._player.answer(request))
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # `pytest.fail` in a script raises no ordinary Exception.
            self.errors.append(error)
            await send_error(send, endpoint, ApiError(400, _describe(error), "script_fault"))


class _App:
    """Starlette hands the raw ASGI call only to an endpoint that is not a function."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def _read(endpoint: Endpoint, http: HttpRequest, body: bytes) -> Request:
    try:
        request = endpoint.wire.read(http.scope["path"], http.headers, from_json(body))
        endpoint.check(request)
    except KeyError as error:
        raise ApiError(400, f"Missing required parameter: {error}.", rule="shape") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ApiError(400, f"The request body is malformed: {error}.", rule="shape") from error
    return request


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, UsageError) else f"The script raised {error!r}."
