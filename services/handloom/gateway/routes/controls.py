"""Answering, ending and retrying runs."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, JsonValue

from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Connected, Id, Scoped
from handloom_contracts.requests import RetryRequest, Started
from handloom_contracts.values import Value

router = APIRouter(prefix="/threads/{thread_id}", tags=["controls"], route_class=JsonRoute)


class Answer(Value, extra="forbid"):
    by: Annotated[str, Field(max_length=256)] = ""
    """Ignored. Who answered is taken from the token."""
    role: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    """One that the token has. By default, the one that the request asks for."""


class Approval(Answer):
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """All of the call's arguments, edited. Leave this out to approve the call as it is."""


class Rejection(Answer):
    reason: str = ""


class Resolution(Answer):
    answer: JsonValue


class Stop(Value, extra="forbid"):
    run_id: str | None = None
    """By default, the run under way."""


class Cancellation(Stop):
    detail: Annotated[str, Field(max_length=2000)] = ""


@router.post("/requests/{request_id}/approve")
@allow(Rule.ANSWERERS)
async def approve(
    client: Scoped, thread_id: Id, request_id: Id, body: Approval = Approval()
) -> Started:
    """Lets a call run, with other `arguments` if given."""
    edited = body.arguments if "arguments" in body.model_fields_set else None
    return await client.answer(thread_id, request_id, "approve", edited, role=body.role)


@router.post("/requests/{request_id}/reject")
@allow(Rule.ANSWERERS)
async def reject(
    client: Scoped, thread_id: Id, request_id: Id, body: Rejection = Rejection()
) -> Started:
    """Fails the call, and tells the model why."""
    return await client.answer(thread_id, request_id, "reject", body.reason or None, role=body.role)


@router.post("/requests/{request_id}/resolve")
@allow(Rule.ANSWERERS)
async def resolve(client: Scoped, thread_id: Id, request_id: Id, body: Resolution) -> Started:
    """Answers a question, or supplies the result of a call whose outcome is unknown."""
    return await client.answer(thread_id, request_id, "reply", body.answer, role=body.role)


@router.post("/cancel")
@allow(Rule.WRITERS)
async def cancel(client: Scoped, thread_id: Id, body: Cancellation = Cancellation()) -> Started:
    """Ends the run now."""
    return await client.cancel(thread_id, body.run_id, body.detail)


@router.post("/stop")
@allow(Rule.OPERATORS)
async def stop(client: Connected, thread_id: Id, body: Stop = Stop()) -> Started:
    """Ends the run once the current turn has finished."""
    return await client.stop(thread_id, body.run_id)


@router.post("/retry")
@allow(Rule.OPERATORS)
async def retry(client: Connected, thread_id: Id, body: RetryRequest = RetryRequest()) -> Started:
    """Continues the failed or incomplete run from where it stopped."""
    return await client.retry(thread_id, **dict(body))
