"""What is deployed, and what the caller may do."""

from importlib.metadata import version

from fastapi import APIRouter

from handloom.client.agents import AgentStatus
from handloom.gateway.access import Rule, allow
from handloom.gateway.graphs import Box, box
from handloom.gateway.identity.callers import Access
from handloom.gateway.parameters import Calling, Connected
from handloom_contracts.values import Value

router = APIRouter(tags=["deployment"])

_VERSION = version("handloom")


class About(Value):
    version: str
    tenant: str
    name: str
    """Who the token says that the caller is."""
    access: Access
    roles: list[str]
    """Those in which the caller may answer requests. `*` is every role that a tool names."""
    jaeger_url: str | None


class DeployedTeam(Value):
    app: str
    team: Box


@router.get("/about")
@allow(Rule.SIGNED_IN)
async def about(client: Connected, caller: Calling) -> About:
    settings = client.settings
    return About(
        version=_VERSION,
        tenant=settings.tenant,
        name=caller.name,
        access=caller.access,
        roles=caller.answering_roles,
        jaeger_url=None if caller.is_user else settings.jaeger_url,
    )


@router.get("/teams")
@allow(Rule.STAFF)
async def list_teams(client: Connected) -> list[DeployedTeam]:
    return [DeployedTeam(app=each.app, team=box(each.team)) for each in await client.teams()]


@router.get("/agents")
@allow(Rule.STAFF)
async def list_agents(client: Connected) -> list[AgentStatus]:
    """Each deployed node's replicas and backlog."""
    return await client.agents()
