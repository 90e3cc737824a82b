"""What is deployed, and what the caller may do."""

from importlib.metadata import version

from fastapi import APIRouter, Request

from handloom.client.agents import AgentStatus
from handloom.gateway.access import Access
from handloom.gateway.graphs import Box, box
from handloom.gateway.parameters import Connected
from handloom_contracts.values import Value

router = APIRouter(tags=["deployment"])

_VERSION = version("handloom")


class About(Value):
    version: str
    tenant: str
    access: Access
    jaeger_url: str | None


class DeployedTeam(Value):
    app: str
    team: Box


@router.get("/about")
async def about(client: Connected, request: Request) -> About:
    settings = client.settings
    return About(
        version=_VERSION,
        tenant=settings.tenant,
        access=request.auth,
        jaeger_url=settings.jaeger_url,
    )


@router.get("/teams")
async def list_teams(client: Connected) -> list[DeployedTeam]:
    return [DeployedTeam(app=each.app, team=box(each.team)) for each in await client.teams()]


@router.get("/agents")
async def list_agents(client: Connected) -> list[AgentStatus]:
    """Each deployed node's replicas and backlog."""
    return await client.agents()
