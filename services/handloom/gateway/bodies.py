"""Request bodies: of a limited size, and JSON that can be stored."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.gateway.refusals import refusal

LARGEST_BODY = 16 << 20


class SizeLimit(RequestBodyLimitMiddleware):
    """Starlette's, with a refusal that names the limit."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, LARGEST_BODY)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated = scope["type"] == "http" and Headers(scope=scope).get("content-length")
        if int(stated or 0) <= LARGEST_BODY:
            return await super().__call__(scope, receive, send)
        text = f"The body is over {LARGEST_BODY >> 20} MiB. Pass large values by address."
        return await refusal(413, text)(scope, receive, send)


class _JsonRequest(Request):
    async def json(self) -> Any:
        """Python's own parser lets through NaN and halves of surrogate pairs."""
        try:
            body = from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}") from None
        # FastAPI would take it for no body, and so approve a call that the caller meant to edit.
        if body is None:
            raise HTTPException(400, "The body is null. Send an object, or no body")
        return body


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return strictly
