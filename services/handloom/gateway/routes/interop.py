"""`/a2a/<team>` and `/mcp`. Their SDKs are extras, and are loaded by the first request for them."""

import asyncio
from importlib import import_module
from importlib.util import find_spec

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.gateway.access import Rule, allow
from handloom.gateway.refusals import refusal


class _Protocol:
    def __init__(self, extra: str) -> None:
        self._extra = extra
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._app = self._app or await asyncio.to_thread(self._load)
        await self._app(scope, receive, send)

    def _load(self) -> ASGIApp:
        if not find_spec(self._extra):
            return refusal(501, f"This gateway needs: pip install 'handloom[{self._extra}]'")
        app: ASGIApp = import_module(f"handloom.gateway.interop.{self._extra}_app").app
        return app


def install(app: FastAPI) -> None:
    # A POST may only read, so a viewer's token is refused by `ScopedClient` and not here.
    a2a, mcp = (allow(Rule.SIGNED_IN)(_Protocol(extra)) for extra in ("a2a", "mcp"))
    app.routes.append(Route("/a2a/{team}", a2a, methods=["GET", "POST"]))
    app.routes.append(Route("/a2a/{team}/{operation:path}", a2a, methods=["GET", "POST", "DELETE"]))
    app.routes.append(Route("/mcp", mcp, methods=["POST"]))
