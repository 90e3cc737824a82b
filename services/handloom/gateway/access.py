"""Who may use each route. It is settled before a body is read, and a route with no rule is closed.

A route states its rule with `@allow`, under the router's decorator.
"""

import re
from collections.abc import Callable
from contextlib import ExitStack
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeVar

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.routing import Mount, compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.client import Client
from handloom.errors import HandloomError, NotFoundError, UsageError
from handloom.gateway.identity.quotas import Quotas
from handloom.gateway.identity.tokens import Tokens
from handloom.gateway.parameters import decoded
from handloom.gateway.refusals import DeniedError, refusal, refusal_of
from handloom.gateway.scoped import ScopedClient

T = TypeVar("T")


class Rule(Enum):
    PUBLIC = auto()
    """No token is needed, so the route shows no data."""
    SIGNED_IN = auto()
    """Any valid token. The route leaves the rest to `ScopedClient`."""
    WRITERS = auto()
    """Like `SIGNED_IN`, but no viewer."""
    ANSWERERS = auto()
    """Like `WRITERS`, and also a viewer who has an approver's role."""
    APPROVERS = auto()
    """Staff, and those whose role the path's `thread_id` is asking."""
    STAFF = auto()
    """Operators and viewers."""
    OPERATORS = auto()


OPEN_TO_USERS = (Rule.SIGNED_IN, Rule.WRITERS, Rule.ANSWERERS)


def allow(rule: Rule) -> Callable[[T], T]:
    """Marks a route's function, or an ASGI app that is to be mounted."""

    def mark(endpoint: T) -> T:
        vars(endpoint)["access_rule"] = rule
        return endpoint

    return mark


class Route(NamedTuple):
    path: str
    methods: set[str] | None
    """None for an ASGI app, which takes them all."""
    rule: Rule | None


def routes_of(app: FastAPI) -> list[Route]:
    """Every route and mounted app, in the order in which they are tried."""
    routes = []
    for each in iter_route_contexts(app.routes):
        path, endpoint = each.path or "", each.endpoint
        if isinstance(each.original_route, Mount):
            path, endpoint = f"{path}/{{path:path}}", each.original_route.app
        routes.append(Route(path, each.methods, getattr(endpoint, "access_rule", None)))
    return routes


class Guard:
    """Leaves the caller's `ScopedClient` in the scope, as `auth`."""

    def __init__(self, app: ASGIApp, api: FastAPI, client: Client, tokens: Tokens) -> None:
        self._app, self._api, self._client, self._tokens = app, api, client, tokens
        self._quotas = Quotas(client.settings)

    @cached_property
    def _routes(self) -> list[tuple[re.Pattern[str], Route]]:
        return [(compile_path(route.path)[0], route) for route in routes_of(self._api)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        with ExitStack() as held:
            try:
                answer = await self._admit(scope, held)
            except HandloomError as error:
                answer = refusal_of(error)
            await answer(scope, receive, send)

    async def _admit(self, scope: Scope, held: ExitStack) -> ASGIApp:
        found = [(r, match) for regex, r in self._routes if (match := regex.match(scope["path"]))]
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        taken = [(r, match) for r, match in found if not r.methods or method in r.methods]
        if taken and taken[0][0].rule == Rule.PUBLIC:
            return self._app
        caller = await self._tokens.caller(Headers(scope=scope).get("authorization", ""))
        if not found:
            raise NotFoundError("Not Found. See /openapi.json.")
        if not taken:
            allowed = ", ".join(sorted({m for route, _ in found for m in route.methods or ()}))
            return refusal(405, "Method Not Allowed. See /openapi.json.", {"Allow": allowed})
        if caller.is_user:
            held.enter_context(self._quotas.open_request(caller.name))
        scope["auth"] = scoped = ScopedClient(self._client, caller, self._quotas)
        route, match = taken[0]
        await _check(route.rule, scoped, match.groupdict().get("thread_id"))
        return self._app


async def _check(rule: Rule | None, scoped: ScopedClient, segment: str | None) -> None:
    caller = scoped.caller
    if rule is None:
        raise DeniedError("This route has no access rule, so it is closed.")
    if caller.access == "read":
        if rule in (Rule.OPERATORS, Rule.WRITERS) or (rule == Rule.ANSWERERS and not caller.roles):
            raise DeniedError("This token is read-only. Use an operator's.")
    elif caller.is_user and rule not in OPEN_TO_USERS:
        if segment:
            try:
                thread_id = decoded(segment)
            except UnicodeError:
                raise UsageError("A thread id must be UTF-8, percent-encoded.") from None
            if rule == Rule.APPROVERS and await scoped.is_asked_by(thread_id):
                return
            await scoped.reach(thread_id)
        raise DeniedError("Only staff can use this route.")
