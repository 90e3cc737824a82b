"""Seals a value so that one app alone can open it, with HPKE (RFC 9180) over X25519.

An app's workers hold its private key, and publish the public one in the registry. So a caller
needs no key of its own, and cannot open what it has sealed.
"""

import hmac
import os
import secrets
from base64 import b64decode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from handloom.bus.bus import Bus
from handloom.errors import UsageError
from handloom.redaction import protect
from handloom.settings import Settings
from handloom_contracts.subjects import token
from handloom_contracts.values import Value

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_KEY_FILE = "secrets.key"


class _Published(Value):
    key: str
    generated: bool
    """It comes from a laptop's data folder, and not from a setting."""


def public_key(secrets_key: str, app: str) -> str:
    """The public key of an app whose workers have this `HANDLOOM_SECRETS_KEY`."""
    return urlsafe_b64encode(_private(secrets_key, app).public_key().public_bytes_raw()).decode()


def seal(public: str, value: str, purpose: bytes) -> str:
    key = X25519PublicKey.from_public_bytes(urlsafe_b64decode(public))
    return urlsafe_b64encode(_SUITE.encrypt(value.encode(), key, purpose)).decode()


def unseal(secrets_keys: tuple[str, ...], app: str, sealed: str, purpose: bytes) -> str | None:
    """None unless it was sealed to one of the keys, for this very purpose."""
    for each in secrets_keys:
        with suppress(InvalidTag, ValueError):
            return _SUITE.decrypt(urlsafe_b64decode(sealed), _private(each, app), purpose).decode()
    return None


def own_keys(settings: Settings) -> tuple[str, ...]:
    """Those of the setting, or else the data folder's, if it has one."""
    with suppress(OSError):
        return settings.secrets_key or ((settings.data / _KEY_FILE).read_text(),)
    return ()


async def publish_key(bus: Bus, app: str) -> None:
    """A worker calls it as it starts. With a server on this machine, it needs no setting."""
    generated = not bus.settings.secrets_key
    last = await _published(bus, app)
    if generated:
        # A laptop may reach a real deployment through a forwarded port, and must leave its key.
        if not _is_on_this_machine(bus.settings) or (last and not last.generated):
            return
        _generate_key(bus.settings)
    for each in (keys := own_keys(bus.settings)):
        protect(each)
    if keys and (new := _Published(key=public_key(keys[0], app), generated=generated)) != last:
        await bus.js.publish(_subject(bus, app), new.model_dump_json().encode())


async def key_of(bus: Bus, app: str) -> str:
    """The public key to seal to."""
    if pins := bus.settings.secrets_public_keys:
        if key := dict(pin.rsplit(":", 1) for pin in pins).get(app):
            return key
        raise UsageError(
            f"HANDLOOM_SECRETS_PUBLIC_KEYS has no key for app {app!r}. Add the line that "
            f"`handloom secrets public-key {app}` prints."
        )
    if published := await _published(bus, app):
        return published.key
    raise UsageError(
        f"App {app!r} has no key for secrets. Check its name, and start its workers with "
        "HANDLOOM_SECRETS_KEY set to a random text of 32 characters or more."
    )


def _private(secrets_key: str, app: str) -> X25519PrivateKey:
    raw = hmac.digest(secrets_key.encode(), f"handloom run secrets {app}".encode(), "sha256")
    return X25519PrivateKey.from_private_bytes(raw)


def _generate_key(settings: Settings) -> None:
    """A folder that is read-only gets none, and one that has a key keeps it."""
    with suppress(OSError):
        if not settings.data.exists():
            settings.data.mkdir(0o700, parents=True, exist_ok=True)
            (settings.data / ".gitignore").write_text("*\n")
        with NamedTemporaryFile("w", dir=settings.data) as draft:
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            os.link(draft.name, settings.data / _KEY_FILE)


def _is_on_this_machine(settings: Settings) -> bool:
    urls = (settings.nats_url or "").split(",")
    hosts = {urlsplit(f"//{url.strip().rpartition('://')[2]}").hostname for url in urls}
    return hosts <= {"127.0.0.1", "localhost", "::1"}


async def _published(bus: Bus, app: str) -> _Published | None:
    last = await bus.js.last(bus.registry.stream, _subject(bus, app))
    return _Published.model_validate_json(b64decode(last["data"])) if last else None


def _subject(bus: Bus, app: str) -> str:
    return bus.subjects.under("registry", "key", token(app))
