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
    return PlainTextResponse("ok") if client.ready else PlainTextResponse("not ready", 503)
