"""Where a model's calls go and with which key. The environment is read at each call."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from handloom.errors import UsageError
from handloom.models.providers import COMPATIBLE, Provider
from handloom.models.sdk_internals import credentials_holder
from handloom.models.settings import ModelSettings
from handloom.redaction import protect

SCRIPTED = "HANDLOOM_SCRIPTED_PROVIDER"
# Given no key at all, an SDK would look for one in the environment.
NO_KEY = "no-key"
_SECRET_HEADER = re.compile(r"auth|key|token|secret|password|cookie|credential", re.IGNORECASE)
_CLIENT_SECRETS = ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token")


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    key: str = field(default=NO_KEY, repr=False)
    home: bool = False
    """The provider's own account, to which its other variables (such as a project id) apply."""
    client: Any = field(default=None, repr=False, compare=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False, compare=False)


def resolve(model: ModelSettings) -> Endpoint:
    provider = model.served_by
    if scripted := _variable(SCRIPTED):
        # The scripted provider cannot speak a custom API, so Chat Completions stands in for it.
        provider = provider if provider.sdk else COMPATIBLE
        url = _loopback(scripted) + ("/v1" if provider.sdk == "openai" else "")
        plain = {k: v for k, v in model.headers.items() if not _SECRET_HEADER.search(k)}
        return Endpoint(provider, url, headers=plain)
    headers = dict(model.headers)
    for name, value in headers.items():
        if _SECRET_HEADER.search(name):
            protect(value)
            protect(value.rpartition(" ")[2])
    if model.client is not None:
        for attribute in _CLIENT_SECRETS:
            if isinstance(
                secret := getattr(credentials_holder(model.client), attribute, None), str
            ):
                protect(secret)
        return Endpoint(provider, address(model), client=model.client, headers=headers)
    return Endpoint(provider, address(model), _key(model), not model.base_url, headers=headers)


def address(model: ModelSettings) -> str:
    """The model's real base URL, or "" where its client or adapter does not tell."""
    provider = model.served_by
    if model.client is not None:
        return str(getattr(model.client, "base_url", "")).rstrip("/")
    if model.base_url:
        return checked_url(model.base_url, "base_url")
    url = _variable(provider.url_variable) or provider.url
    return url and checked_url(url, provider.url_variable)


def key_variables(model: ModelSettings) -> tuple[str, ...]:
    """Where the key is looked for. A provider's variables never serve a user's `base_url`."""
    if model.api_key_env:
        return (model.api_key_env,)
    return () if model.base_url or model.client is not None else model.served_by.key_variables


@lru_cache(maxsize=256)
def checked_url(url: str, setting: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise UsageError(f"{setting} is not an HTTP URL. Write it like http://localhost:8000/v1.")
    protect(parts.password or "")
    return url.rstrip("/")


@lru_cache(maxsize=256)
def public(url: str) -> str:
    """`url` without its credentials and query."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path


def _key(model: ModelSettings) -> str:
    names = key_variables(model)
    for name in names:
        if key := _variable(name):
            protect(key)
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{name} holds characters that no API key has. Copy it again.")
            return key
    if names:
        raise UsageError(
            f"The model {model.name} needs a key. Set {names[0]} in the environment. "
            "Only `handloom` commands read it from .env."
        )
    return NO_KEY


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


@lru_cache(maxsize=256)
def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _loopback(url: str) -> str:
    url = checked_url(url, SCRIPTED)
    if not is_loopback(url):
        raise UsageError(
            f"{SCRIPTED} must be a loopback URL, such as http://127.0.0.1:8000. "
            "Unset it to use real providers."
        )
    return url
