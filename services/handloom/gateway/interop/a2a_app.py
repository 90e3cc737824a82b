"""Serves `/a2a/<team>`. The SDK reads and writes both bindings, in versions 1.0 and 0.3."""

from urllib.parse import unquote

from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import ContentTypeNotSupportedError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from handloom.errors import NotFoundError
from handloom.gateway.interop.a2a_encoding import card_of
from handloom.gateway.interop.a2a_handler import Handler
from handloom.gateway.parameters import decoded, scoped_of
from handloom.gateway.refusals import refusal


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    await (await _respond(Request(scope, receive)))(scope, receive, send)


async def _respond(request: Request) -> Response:
    segment, rest = request.path_params["team"], request.path_params.get("operation", "")
    try:
        team = decoded(segment)
    except UnicodeError:
        raise NotFoundError("A team's name must be UTF-8, percent-encoded.") from None
    deployment, base = await scoped_of(request.scope).team(team), f"/a2a/{segment}"
    if f"/{rest}" == AGENT_CARD_WELL_KNOWN_PATH or (not rest and request.method == "GET"):
        url = f"{request.url.scheme}://{request.url.netloc}{base}"
        return JSONResponse(agent_card_to_dict(card_of(deployment, url)))
    if not rest and "json" not in request.headers.get("content-type", "json"):
        return JSONResponse(build_error_response(None, ContentTypeNotSupportedError()))

    handler = Handler(request, team)
    if rest:
        routes = create_rest_routes(handler, enable_v0_3_compat=True)
    else:
        routes = list(create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True))
    # Some clients encode the colon of `message:send`.
    inner = {**request.scope, "root_path": "", "path": f"/{unquote(rest)}"}
    matches = [(route, *route.matches(inner)) for route in routes if isinstance(route, Route)]
    for route, match, found in matches:
        if match == Match.FULL:
            request.scope["path_params"] = found["path_params"]
            response: Response = await route.endpoint(request)
            if handler.failure:
                raise handler.failure
            return response
    if any(match == Match.PARTIAL for _, match, _ in matches):
        return refusal(405, f"That operation of A2A does not take {request.method}.")
    raise NotFoundError(f"A2A has no such operation. See {base}{AGENT_CARD_WELL_KNOWN_PATH}.")
