"""Starts the npm package `oidc-provider`, which `make test-oidc` installs.

Its one client is public, and signs in by code and PKCE. Its sign-in page has a field `login`, which
takes any name, and one button. Access tokens are JWTs with a `roles` claim.
"""

import json
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

import httpx2

from tests.gateway.hosting import printed
from tests.support.ports import free_port
from tests.support.servers import ROOT

AUDIENCE, CLIENT_ID = "urn:handloom", "web"
_UNVISITED = "http://127.0.0.1/signed-in"


async def start_provider(processes, *, redirects=(), roles=None):
    """`redirects` are the pages that may sign in. `roles` gives each name's list of roles."""
    options = {
        "packages": str(ROOT / ".tools" / "oidc"),
        "port": free_port(),
        "audience": AUDIENCE,
        "redirects": [_UNVISITED, *redirects],
        "roles": roles or {},
    }
    script = Path(__file__).with_name("provider.mjs")
    process = processes.start(script, json.dumps(options), program=["node"])
    await printed(process, "listening")
    return Provider(f"http://127.0.0.1:{options['port']}", process)


class Provider:
    def __init__(self, issuer, process):
        self.issuer, self.process = issuer, process
        self.environment = {"HANDLOOM_JWT_ISSUER": issuer, "HANDLOOM_JWT_AUDIENCE": AUDIENCE}
        self.settings = {"jwt_issuer": issuer, "jwt_audience": AUDIENCE, "jwt_secret": None}
        """For `hosted`."""

    async def sign_in(self, name, audience=AUDIENCE):
        """Does what a browser would. Gives the token response, which has `access_token`."""
        verifier = secrets.token_urlsafe(48)
        challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        client = {"client_id": CLIENT_ID, "redirect_uri": _UNVISITED, "resource": audience}
        asking = {"response_type": "code", "scope": "openid", "code_challenge_method": "S256"}
        async with self._http() as http:
            sent = await http.get("/auth", params=client | asking | {"code_challenge": challenge})
            sent = await http.post(sent.headers["location"], data={"login": name})
            sent = await http.get(sent.headers["location"])
            code = httpx2.URL(sent.headers["location"]).params["code"]
            proof = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
            return (await http.post("/token", data=client | proof)).raise_for_status().json()

    async def token_for(self, name, audience=AUDIENCE):
        return (await self.sign_in(name, audience))["access_token"]

    async def rotate(self, *, keep_old, type="rsa"):
        """Signs with a new key from now on. `type` is `rsa` or `ec`."""
        async with self._http() as http:
            (await http.post("/rotate", params={"keep": keep_old, "type": type})).raise_for_status()

    def _http(self):
        return httpx2.AsyncClient(base_url=self.issuer, trust_env=False)
