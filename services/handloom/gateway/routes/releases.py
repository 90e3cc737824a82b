"""Apps' releases, and choosing which is current."""

from fastapi import APIRouter

from handloom.client.releases import ReleaseStatus
from handloom.gateway.access import Rule, allow
from handloom.gateway.parameters import Connected
from handloom_contracts.values import Value

router = APIRouter(tags=["deployment"])


class Promotion(Value, extra="forbid"):
    app: str
    release: str


@router.get("/releases")
@allow(Rule.STAFF)
async def list_releases(client: Connected, app: str | None = None) -> list[ReleaseStatus]:
    """Each app's releases, newest first, with their replicas and open runs."""
    return await client.releases(app)


@router.post("/releases/promote", status_code=204)
@allow(Rule.OPERATORS)
async def promote(client: Connected, promotion: Promotion) -> None:
    """Sends an app's new runs to this release. Each of its nodes must have a replica."""
    await client.promote(promotion.app, promotion.release)
