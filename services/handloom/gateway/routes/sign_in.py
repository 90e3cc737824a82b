"""The console's sign-in at an OpenID provider, by code and PKCE.

The gateway passes the code on, so that the page need not be allowed to call another host. It holds
no client secret, and so can do nothing here that the caller could not do at the provider.
"""

from typing import Annotated, Any
from urllib.parse import parse_qsl

import httpx2
from fastapi import APIRouter, FastAPI
from pydantic import Field

from handloom.errors import UnavailableError, UsageError
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Connected
from handloom.settings import Settings
from handloom_contracts.values import Value

_routes = APIRouter(route_class=JsonRoute, include_in_schema=False)

_Text = Annotated[str, Field(max_length=8192)]


class Provider(Value):
    address: str
    """Where to send the browser. The page adds its own address, a state and a challenge."""


class Proof(Value, extra="forbid"):
    code: _Text
    code_verifier: _Text
    redirect_uri: _Text


class SignedIn(Value):
    access_token: str


def install(app: FastAPI) -> None:
    app.include_router(_routes)


@_routes.get("/sign-in")
@allow(Rule.PUBLIC)
async def begin_sign_in(client: Connected) -> Provider | None:
    """None if the console takes only pasted tokens."""
    settings = client.settings
    if not (settings.console_client_id and settings.jwt_issuer):
        return None
    query = dict(parse_qsl(settings.console_sign_in))
    query |= {"client_id": settings.console_client_id, "response_type": "code"}
    address = httpx2.URL(await _endpoint(settings, "authorization_endpoint"))
    return Provider(address=str(address.copy_merge_params(query)))


@_routes.post("/sign-in")
@allow(Rule.PUBLIC)
async def finish_sign_in(client: Connected, proof: Proof) -> SignedIn:
    settings = client.settings
    if not (settings.console_client_id and settings.jwt_issuer):
        raise UsageError("Set HANDLOOM_CONSOLE_CLIENT_ID and HANDLOOM_JWT_ISSUER to sign in here.")
    form = dict(proof, grant_type="authorization_code", client_id=settings.console_client_id)
    answer = await _ask(await _endpoint(settings, "token_endpoint"), form)
    if not isinstance(token := answer.get("access_token"), str):
        why = answer.get("error_description") or answer.get("error")
        raise UsageError(f"The identity provider refused the sign-in ({why!s:.200}). Try again.")
    return SignedIn(access_token=token)


async def _endpoint(settings: Settings, name: str) -> str:
    discovery = f"{(settings.jwt_issuer or '').rstrip('/')}/.well-known/openid-configuration"
    if not isinstance(address := (await _ask(discovery)).get(name), str):
        raise UnavailableError(f"The identity provider names no {name}. Check HANDLOOM_JWT_ISSUER.")
    return address


async def _ask(address: str, form: dict[str, str] | None = None) -> dict[str, Any]:
    try:
        async with httpx2.AsyncClient(timeout=5) as http:
            return dict((await http.request("POST" if form else "GET", address, data=form)).json())
    except (httpx2.HTTPError, TypeError, ValueError):
        raise UnavailableError("The identity provider cannot be reached. Try again.") from None
