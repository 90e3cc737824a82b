"""Turns a bearer token into a caller: a static token of the staff's, or a JWT."""

import re
from collections.abc import Sequence
from hmac import compare_digest
from typing import Self

from handloom.errors import UsageError
from handloom.gateway.identity.callers import Access, Caller
from handloom.gateway.identity.jwts import Verifier
from handloom.gateway.refusals import UnauthorizedError
from handloom.redaction import protect
from handloom.settings import Settings
from handloom_contracts.facts import AUDIENCES

_SHORTEST = 12
_NAMED = re.compile(
    rf"(?P<name>[\w.@-]{{1,64}})(?P<roles>(\+[\w.*-]+)*):(?P<secret>.{{{_SHORTEST},}})"
)
_UNNAMED = "gateway"


class Tokens:
    """A static token is `SECRET`, `name:SECRET` or `name+role+role:SECRET`."""

    def __init__(
        self, full: Sequence[str], read: Sequence[str], verifier: Verifier | None = None
    ) -> None:
        self._verifier = verifier
        self._static: dict[bytes, Caller] = {}
        for token in full:
            self._add(token, "full")
        for token in read:
            self._add(token, "read")

    @classmethod
    def of(cls, settings: Settings) -> Self:
        full = _listed("HANDLOOM_TOKEN", settings.token)
        read = _listed("HANDLOOM_READ_TOKEN", settings.read_token)
        uses_jwts = settings.jwt_issuer or settings.jwt_audience or settings.jwt_secret
        if not (full or read or uses_jwts):
            raise UsageError(
                "The gateway needs a token. Set one, as in HANDLOOM_TOKEN=$(openssl rand -hex 24), "
                "or set HANDLOOM_JWT_ISSUER and HANDLOOM_JWT_AUDIENCE."
            )
        return cls(full, read, Verifier(settings) if uses_jwts else None)

    async def caller(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        for secret, caller in self._static.items():
            if compare_digest(token.encode(), secret):
                return caller
        if self._verifier and token.count(".") == 2:
            return await self._verifier.caller(token)
        raise UnauthorizedError("Send a valid token, in the header `Authorization: Bearer TOKEN`.")

    def _add(self, token: str, access: Access) -> None:
        caller, secrets = Caller(_UNNAMED, access, static=True), {token}
        if named := _NAMED.fullmatch(token):
            roles = frozenset(named["roles"].split("+")[1:]).difference(AUDIENCES)
            # It works with its name too, so that one value serves the gateway and a client.
            caller, secrets = (
                Caller(named["name"], access, roles, static=True),
                {token, named["secret"]},
            )
        for secret in secrets:
            protect(secret)
            if (known := self._static.setdefault(secret.encode(), caller)).access != access:
                raise UsageError(
                    "A token is in both HANDLOOM_TOKEN and HANDLOOM_READ_TOKEN. Keep one."
                )
            if known != caller:
                raise UsageError(f"{known.name} and {caller.name} share a token. Give each one.")


def _listed(variable: str, value: str | None) -> list[str]:
    tokens = (value or "").replace(",", " ").split()
    if any(len(token) < _SHORTEST or not token.isascii() for token in tokens):
        raise UsageError(
            f"Each token in {variable} must have at least {_SHORTEST} characters, all ASCII. "
            "Make one with `openssl rand -hex 24`."
        )
    return tokens
