"""Verifies JWTs, with a shared secret or with the keys that their issuer publishes."""

import asyncio
import logging
import math
import time
from typing import Any

import httpx2
import jwt

from handloom.errors import UnavailableError, UsageError
from handloom.gateway.identity.callers import EVERY_ROLE, Access, Caller
from handloom.gateway.refusals import UnauthorizedError
from handloom.redaction import protect
from handloom.settings import Settings
from handloom_contracts.facts import AUDIENCES, USER

logger = logging.getLogger(__name__)

_PUBLIC_KEY_ALGORITHMS = [
    *(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
]
_CLOCK_SKEW = 10
_LONGEST_SUBJECT = 256

_BETWEEN_FETCHES = 1.0
_FRESH = 300.0
"""Seconds after which the keys are fetched again, so that a withdrawn one stops working."""
_STALE = 3600.0
"""Seconds for which the last keys serve while the issuer cannot be reached."""


class Verifier:
    def __init__(self, settings: Settings) -> None:
        if not (settings.jwt_issuer and settings.jwt_audience):
            raise UsageError("To accept JWTs, set HANDLOOM_JWT_ISSUER and HANDLOOM_JWT_AUDIENCE.")
        if USER in (settings.operator_role, settings.viewer_role):
            raise UsageError("`user` is never a role. Give the staff's roles other names.")
        if not (settings.jwt_secret or settings.jwt_issuer.startswith(("https://", "http://"))):
            raise UsageError("Make HANDLOOM_JWT_ISSUER a URL, or set HANDLOOM_JWT_SECRET.")
        self._settings, self._keys = settings, IssuerKeys(settings.jwt_issuer)
        self._secret = _shared_key(settings.jwt_secret) if settings.jwt_secret else None

    async def caller(self, token: str) -> Caller:
        settings = self._settings
        try:
            claims = jwt.decode(
                token,
                self._secret or await self._keys.key_for(token),
                ["HS256"] if self._secret else _PUBLIC_KEY_ALGORITHMS,
                options={"require": ["exp", "iss", "aud", "sub"]},
                audience=settings.jwt_audience,
                issuer=settings.jwt_issuer,
                leeway=_CLOCK_SKEW,
            )
        except jwt.PyJWTError as error:
            raise UnauthorizedError(f"The token is not valid: {error!s:.200}.") from None
        if not (0 < len(name := claims["sub"]) <= _LONGEST_SUBJECT and name.isprintable()):
            raise UnauthorizedError(
                f"The token's `sub` must be 1 to {_LONGEST_SUBJECT} printable characters."
            )
        roles = _roles(claims, settings.jwt_roles_claim)
        access: Access = "read" if settings.viewer_role in roles else "user"
        access = "full" if settings.operator_role in roles else access
        roles = roles.difference(AUDIENCES, [EVERY_ROLE, settings.viewer_role])
        return Caller(name, access, roles, expires=int(claims["exp"]) + _CLOCK_SKEW)


def _shared_key(secret: str) -> jwt.Key:
    protect(secret)
    try:
        return jwt.Key.load(secret, "HS256")
    except jwt.InvalidKeyError:
        raise UsageError(
            "HANDLOOM_JWT_SECRET is for HS256, and this is a key of another kind. Unset it, and "
            "the issuer's public keys are fetched."
        ) from None


def _roles(claims: dict[str, Any], claim: str) -> frozenset[str]:
    """The claim may be nested, as `realm_access.roles` is. It holds a list, or a single role."""
    found: Any = claims
    for name in [claim] if claim in claims else claim.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    listed = found if isinstance(found, list) else [found]
    return frozenset(role for role in listed if isinstance(role, str) and role.isprintable())


class IssuerKeys:
    """A token that names an unknown key waits for a new fetch, so a rotation refuses nobody."""

    def __init__(self, issuer: str) -> None:
        self._issuer = issuer
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -math.inf
        self._failed = False
        self._fetching: asyncio.Task[None] | None = None

    async def key_for(self, token: str) -> jwt.PyJWK:
        header, asked = jwt.get_unverified_header(token), time.monotonic()
        while not (key := self._find(header)) and self._tried < asked:
            await asyncio.shield(self._refresh())
        if key:
            if asked - self._fetched > _FRESH:
                self._refresh()
            return key
        if self._failed:
            raise UnavailableError("The keys of the token's issuer cannot be fetched. Try again.")
        raise jwt.InvalidTokenError("its issuer publishes no such key")

    def _find(self, header: dict[str, Any]) -> jwt.PyJWK | None:
        if time.monotonic() - self._fetched > (_STALE if self._failed else 2 * _FRESH):
            return None
        named = (key for key in self._keys if header.get("kid") in (key.key_id, None))
        return next(named, None)

    def _refresh(self) -> asyncio.Task[None]:
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        await asyncio.sleep(max(0, self._tried + _BETWEEN_FETCHES - time.monotonic()))
        began = time.monotonic()
        discovery = f"{self._issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            async with httpx2.AsyncClient(timeout=5) as http:
                address = (await http.get(discovery)).raise_for_status().json()["jwks_uri"]
                keys = jwt.PyJWKSet((await http.get(address)).raise_for_status().json()["keys"])
        except Exception as error:
            # Whatever the issuer sent, the last good keys go on serving.
            logger.warning("Cannot fetch the keys that %s names: %r", discovery, error)
            self._failed = True
        else:
            self._keys = [key for key in keys if key.public_key_use in ("sig", None)]
            self._fetched, self._failed = began, False
        finally:
            self._tried = began
