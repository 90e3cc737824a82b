"""Signs answers and checks them, with Ed25519. Keys are 32 bytes in URL-safe base64."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


def new_private_key() -> str:
    return _text(Ed25519PrivateKey.generate().private_bytes_raw())


def public_key_of(private_key: str) -> str:
    return _text(_private(private_key).public_key().public_bytes_raw())


def sign(private_key: str, statement: bytes) -> str:
    return _text(_private(private_key).sign(statement))


def is_valid(public_keys: Sequence[str], statement: bytes, signature: str | None) -> bool:
    """Whether any of the keys made the signature. Several are trusted while one is replaced."""
    for key in public_keys if signature else ():
        try:
            public = Ed25519PublicKey.from_public_bytes(urlsafe_b64decode(key))
            public.verify(urlsafe_b64decode(signature or ""), statement)
        except (InvalidSignature, ValueError):
            continue
        return True
    return False


def _private(key: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(urlsafe_b64decode(key))


def _text(raw: bytes) -> str:
    return urlsafe_b64encode(raw).decode()
