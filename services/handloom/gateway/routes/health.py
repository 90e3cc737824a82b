"""Probes. They need no token, and show no data."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from handloom.gateway.parameters import Connected

router = APIRouter(tags=["health"], default_response_class=PlainTextResponse)


@router.get("/healthz")
async def alive() -> str:
    return "ok"


@router.get("/readyz", responses={503: {"description": "NATS cannot be reached."}})
async def ready(client: Connected) -> PlainTextResponse:
    connected = client.bus.nats.is_connected
    return PlainTextResponse("ok") if connected else PlainTextResponse("not ready", 503)
