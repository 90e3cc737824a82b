"""What a model was sent."""

from fastapi import APIRouter

from handloom.client.prompts import ModelCall
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected, Id

router = APIRouter(tags=["threads"])


@router.get("/threads/{thread_id}/prompt")
@allow(Rule.STAFF)
async def prompt(client: Connected, thread_id: Id, position: int | None = None) -> ModelCall:
    """The prompt and reply of the `model_started` event at `position`, or of the last one."""
    return await client.prompt(thread_id, position)
