"""Listing, pausing, resuming and running schedules."""

from typing import Annotated

from fastapi import APIRouter, Query

from handloom.client import schedules
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected, Id
from handloom_contracts.requests import Started
from handloom_contracts.schedules import ScheduleStatus

router = APIRouter(prefix="/schedules", tags=["schedules"])

AppName = Annotated[str | None, Query(description="If several apps have a schedule of this name.")]


@router.get("")
@allow(Rule.STAFF)
async def list_schedules(client: Connected) -> list[ScheduleStatus]:
    """Those that each app's current release declares."""
    return await schedules.statuses(client.bus)


@router.post("/{name}/pause")
@allow(Rule.OPERATORS)
async def pause_schedule(client: Connected, name: Id, app: AppName = None) -> ScheduleStatus:
    """Starts no more runs until it is resumed."""
    return await schedules.pause(client.bus, name, app)


@router.post("/{name}/resume")
@allow(Rule.OPERATORS)
async def resume_schedule(client: Connected, name: Id, app: AppName = None) -> ScheduleStatus:
    """Goes on from the next tick."""
    return await schedules.resume(client.bus, name, app)


@router.post("/{name}/run", status_code=202)
@allow(Rule.OPERATORS)
async def run_schedule(client: Connected, name: Id, app: AppName = None) -> Started:
    """Starts a run now, even if it is paused."""
    return await schedules.run_now(client.engine, name, app)
