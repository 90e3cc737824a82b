"""What only the console asks for. These shapes may change with any release."""

import asyncio
from typing import Annotated, Self

from fastapi import APIRouter, Response
from pydantic import Field, TypeAdapter, model_validator

from handloom.client.history.copying import read_thread
from handloom.client.threads import checked_id
from handloom.core.views.request_history import Ending, history_of
from handloom.core.views.summary import shortened
from handloom.errors import NotFoundError
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.markdown import Element, render
from handloom.gateway.parameters import Id, Scoped
from handloom_contracts.facts import USER
from handloom_contracts.values import Value

router = APIRouter(route_class=JsonRoute, include_in_schema=False)

_MOST_MARKDOWN = 200_000
_TASK_LENGTH = 400
_TREES = TypeAdapter(list[list[Element | str]])


class Texts(Value, extra="forbid"):
    texts: Annotated[list[str], Field(max_length=500)]

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(map(len, self.texts)) > _MOST_MARKDOWN:
            raise ValueError(f"send at most {_MOST_MARKDOWN:,} characters at a time")
        return self


class Card(Value):
    """What a request's card shows beside the request itself."""

    task: str
    user: str | None
    ending: Ending | None
    """None while it is open."""
    by: str
    said: str


@router.post("/markdown")
@allow(Rule.SIGNED_IN)
async def render_markdown(body: Texts) -> Response:
    def trees() -> bytes:
        return _TREES.dump_json([render(text) for text in body.texts], exclude_none=True)

    return Response(await asyncio.to_thread(trees), media_type="application/json")


@router.get("/threads/{thread_id}/requests/{request_id}")
@allow(Rule.SIGNED_IN)
async def get_card(scoped: Scoped, thread_id: Id, request_id: Id) -> Card:
    """Whoever was asked can see how it ended, even when they no longer reach its thread."""
    caller, client = scoped.caller, scoped.client
    # The fold comes first, so that the events hold the answer to whatever it finds closed.
    state = await client.engine.open(checked_id(thread_id)).sync()
    events = [] if state.erased else await read_thread(client.engine, thread_id)
    found = history_of(events, request_id)
    audience = found.audience if found else ""
    in_role = not caller.is_user or caller.holds(audience)
    if not found or not (in_role or (audience == USER and state.owner == caller.name)):
        raise NotFoundError(f"You have no request {request_id!r:.80}.")
    is_open = found.position > state.position or any(
        each.data.request == request_id for each in state.requests()
    )
    load = client.bus.blobs.load
    return Card(
        task=shortened(found.task and await load(thread_id, found.task), _TASK_LENGTH),
        user=state.owner,
        ending=None if is_open else found.ending,
        by=found.by if in_role or found.by == caller.name else "staff",
        said=(await load(thread_id, found.said)).content if found.said else "",
    )
