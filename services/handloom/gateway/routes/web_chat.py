"""Each team for a web front end: over AG-UI, or behind the Vercel AI SDK's `useChat`."""

import math
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Response
from pydantic_core import to_json
from sse_starlette import EventSourceResponse

from handloom.client.user_view import until_at_rest
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.chat import turns
from handloom.gateway.chat.ag_ui import request as ag_ui
from handloom.gateway.chat.ag_ui.events import events
from handloom.gateway.chat.ai_sdk import request as ai_sdk
from handloom.gateway.chat.ai_sdk.chunks import chunks
from handloom.gateway.parameters import Id, Scoped, Traceparent
from handloom.gateway.streams import DESCRIBED

router = APIRouter(tags=["web chat"], route_class=JsonRoute)

_AI_SDK = {"x-vercel-ai-ui-message-stream": "v1"}


@router.post("/ag-ui/{team}", response_model=None, responses=DESCRIBED)
@allow(Rule.WRITERS)
async def run_ag_ui(
    client: Scoped, team: Id, run: ag_ui.RunAgentInput, traceparent: Traceparent = None
) -> Response:
    await client.team(team)
    turn = await ag_ui.begin(client, team, run, traceparent)
    return _sent(events(run, until_at_rest(client.client.engine, *turn)))


@router.post("/ai-sdk/{team}", response_model=None, responses=DESCRIBED)
@allow(Rule.WRITERS)
async def send_ai_sdk(
    client: Scoped, team: Id, chat: ai_sdk.UiChat, traceparent: Traceparent = None
) -> Response:
    await client.team(team)
    turn = await ai_sdk.begin(client, team, chat, traceparent)
    approvals = chat.approvals if chat.messages[-1].role == "assistant" else []
    items = until_at_rest(client.client.engine, *turn)
    return _sent(chunks(turn, items, approvals), "[DONE]", _AI_SDK)


@router.get("/ai-sdk/{team}/{chat_id}/stream", response_model=None, responses=DESCRIBED)
@allow(Rule.SIGNED_IN)
async def resume_ai_sdk(client: Scoped, team: Id, chat_id: Id) -> Response:
    """The reply to the user's last message, from its start. 204 unless one is under way."""
    await client.team(team)
    thread = await turns.find(client, chat_id)
    if not thread or thread.status not in ("queued", "running"):
        return Response(status_code=204)
    turn = turns.last_turn(thread)
    return _sent(chunks(turn, until_at_rest(client.client.engine, *turn)), "[DONE]", _AI_SDK)


def _sent(
    frames: AsyncGenerator[Any], last: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    async def lines() -> AsyncGenerator[bytes]:
        async with aclosing(frames):
            async for frame in frames:
                yield b"data: %b\n\n" % to_json(frame)
        if last:
            yield f"data: {last}\n\n".encode()

    # These clients take a stream that is cut short for a whole one, so it goes on during a drain.
    return EventSourceResponse(lines(), headers=headers, sep="\n", shutdown_grace_period=math.inf)
