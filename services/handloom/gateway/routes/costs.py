"""What model calls have cost."""

from datetime import date
from typing import Literal

from fastapi import APIRouter, Response

from handloom.client.costs import as_csv
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected
from handloom_contracts.costs import Costs

router = APIRouter(tags=["lists"])


@router.get("/costs", response_model=Costs, responses={200: {"content": {"text/csv": {}}}})
@allow(Rule.STAFF)
async def costs(
    client: Connected,
    by: str = "",
    since: date | None = None,
    until: date | None = None,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """`by` lists any of user, team, agent, model, release, day and label:NAME, with commas."""
    report = await client.costs(by, since=since, until=until)
    if format == "csv":
        return Response(as_csv(report), media_type="text/csv")
    return Response(report.model_dump_json(), media_type="application/json")
