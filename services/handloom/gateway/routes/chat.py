"""Each team as a model, for OpenAI's SDKs and the chat UIs that speak their API."""

import math

from fastapi import APIRouter, Request
from sse_starlette import EventSourceResponse

from handloom.bus.registry import Deployment
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.chat.completions import reply, turn
from handloom.gateway.chat.completions.reply import Json
from handloom.gateway.chat.completions.request import ChatRequest
from handloom.gateway.hangups import while_connected
from handloom.gateway.parameters import Id, Scoped, Traceparent
from handloom.gateway.streams import DESCRIBED

router = APIRouter(tags=["openai"], route_class=JsonRoute)


@router.get("/models")
@allow(Rule.SIGNED_IN)
async def list_models(client: Scoped) -> Json:
    return {"object": "list", "data": [_model(each) for each in await client.teams()]}


@router.get("/models/{model}")
@allow(Rule.SIGNED_IN)
async def get_model(client: Scoped, model: Id) -> Json:
    return _model(await client.team(model))


@router.post("/chat/completions", response_model=None, responses=DESCRIBED)
@allow(Rule.WRITERS)
async def complete_chat(
    client: Scoped, request: Request, chat: ChatRequest, traceparent: Traceparent = None
) -> Json | EventSourceResponse:
    begun = await turn.begin(client, chat, traceparent)
    if not chat.stream:
        return await while_connected(request, reply.whole(client, chat, begun))
    # A chat cannot resume elsewhere, so it goes on while the gateway drains.
    chunks = reply.chunks(client, chat, begun)
    return EventSourceResponse(chunks, sep="\n", shutdown_grace_period=math.inf)


def _model(deployment: Deployment) -> Json:
    return {"id": deployment.team.name, "object": "model", "created": 0, "owned_by": deployment.app}
