"""Who may do what. It is settled before a body is read, and a route is closed unless named here."""

from collections.abc import Sequence
from hmac import compare_digest
from typing import Literal, NamedTuple, Self

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from handloom.errors import UsageError
from handloom.gateway.refusals import refusal
from handloom.redaction import protect
from handloom.settings import Settings

Access = Literal["full", "read"]

_SHORTEST = 12
_OPEN = {"/", "/healthz", "/readyz", "/openapi.json"}


class Tokens(NamedTuple):
    full: Sequence[str]
    read: Sequence[str]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        full = _listed("HANDLOOM_TOKEN", settings.token)
        read = _listed("HANDLOOM_READ_TOKEN", settings.read_token)
        if not full and not read:
            raise UsageError(
                "The gateway needs a token. Set one, as in HANDLOOM_TOKEN=$(openssl rand -hex 24)."
            )
        if set(full) & set(read):
            raise UsageError("A token is in both HANDLOOM_TOKEN and HANDLOOM_READ_TOKEN. Keep one.")
        return cls(full, read)

    def access(self, authorization: str) -> Access | None:
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode() if scheme.lower() == "bearer" else b""
        if any(compare_digest(given, known.encode()) for known in self.full):
            return "full"
        return "read" if any(compare_digest(given, known.encode()) for known in self.read) else None


def _listed(variable: str, value: str | None) -> list[str]:
    tokens = (value or "").replace(",", " ").split()
    for token in tokens:
        if len(token) < _SHORTEST or not token.isascii():
            raise UsageError(
                f"Each token in {variable} must have at least {_SHORTEST} characters, all ASCII. "
                "Make one with `openssl rand -hex 24`."
            )
        protect(token)
    return tokens


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["path"] not in _OPEN and not scope["path"].startswith("/console/"):
            scope["auth"] = self._tokens.access(Headers(scope=scope).get("authorization", ""))
            if not scope["auth"]:
                text = "Send a valid token, in the header `Authorization: Bearer TOKEN`."
                answer = refusal(401, text, {"WWW-Authenticate": "Bearer"})
            elif scope["auth"] == "read" and scope["method"] not in ("GET", "HEAD"):
                answer = refusal(403, "This token is read-only. Use one from HANDLOOM_TOKEN.")
        await answer(scope, receive, send)
