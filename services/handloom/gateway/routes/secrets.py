"""Renewing a run's secrets."""

from fastapi import APIRouter
from pydantic import Field

from handloom.client.threads import open_thread
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Id, Scoped
from handloom.gateway.refusals import DeniedError
from handloom_contracts.values import Value

router = APIRouter(prefix="/threads/{thread_id}", tags=["runs"], route_class=JsonRoute)


class Renewal(Value, extra="forbid"):
    secrets: dict[str, str] = Field(repr=False)
    run_id: str | None = None
    """By default, every run of the thread that still holds secrets."""


@router.put("/secrets", status_code=204)
@allow(Rule.WRITERS)
async def renew_secrets(scoped: Scoped, thread_id: Id, body: Renewal) -> None:
    """Replaces these secrets for the steps that start from now on. No route gives one back."""
    client, caller = scoped.client, scoped.caller
    log = await open_thread(client.engine, await scoped.reach(thread_id))
    # An approver reaches a thread that asks them something, and may only answer it.
    if caller.is_user and log.state.owner != caller.name:
        raise DeniedError("Only the thread's owner, or an operator, may renew its secrets.")
    await client.renew_secrets(log.id, body.secrets, body.run_id)
