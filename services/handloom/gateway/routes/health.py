"""Probes. They need no token, and show no data."""

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse

from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected

_probes = APIRouter(tags=["health"], default_response_class=PlainTextResponse)


@_probes.get("/healthz")
@allow(Rule.PUBLIC)
async def alive() -> str:
    return "ok"


@_probes.get("/readyz", responses={503: {"description": "NATS cannot be reached."}})
@allow(Rule.PUBLIC)
async def ready(client: Connected) -> PlainTextResponse:
    return PlainTextResponse("ok") if client.ready else PlainTextResponse("not ready", 503)


def install(app: FastAPI) -> None:
    app.include_router(_probes)
