"""Which variables of `.env` each service gets, and how the generated ones are made."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from handloom.errors import UsageError
from handloom.signing import new_private_key, public_key_of

PRIVATE_KEY, PUBLIC_KEYS = "HANDLOOM_ANSWER_PRIVATE_KEY", "HANDLOOM_ANSWER_PUBLIC_KEYS"

OF_PLATFORM = ("NATS_PASSWORD", "NATS_ROUTE_PASSWORD", "HANDLOOM_TOKEN", PRIVATE_KEY, PUBLIC_KEYS)
OF_APP = ("HANDLOOM_SECRETS_KEY",)
TO_JOIN = ("NATS_PASSWORD", PUBLIC_KEYS)
"""All that a project's agents need from the platform."""

FOR_GATEWAY = ("NATS_PASSWORD", "HANDLOOM_TOKEN", PRIVATE_KEY, PUBLIC_KEYS)
FOR_PROJECTOR = ("NATS_PASSWORD",)
FOR_WORKER = (*TO_JOIN, *OF_APP)

GATEWAY_SETTINGS = (
    "HANDLOOM_JWT_ISSUER",
    "HANDLOOM_JWT_AUDIENCE",
    "HANDLOOM_JWT_SECRET",
    "HANDLOOM_JWT_ROLES_CLAIM",
    "HANDLOOM_OPERATOR_ROLE",
    "HANDLOOM_VIEWER_ROLE",
    "HANDLOOM_PUBLIC_TEAMS",
    "HANDLOOM_CORS_ORIGINS",
    "HANDLOOM_USER_RUNS",
    "HANDLOOM_USER_STREAMS",
    "HANDLOOM_SECRETS_PUBLIC_KEYS",
)
"""Passed on if `.env` has them."""


def generated(name: str, known: Mapping[str, str | None], file: Path) -> str:
    """A new value for the variable, which fits those that are `known`."""
    if name == PUBLIC_KEYS:
        try:
            return public_key_of(known[PRIVATE_KEY] or "")
        except ValueError:
            raise UsageError(
                f"{PRIVATE_KEY} in {file} is no key. Delete its line, and one is generated."
            ) from None
    if name != PRIVATE_KEY:
        # NATS would read a value that starts with a digit as a number.
        return f"h{secrets.token_hex(24)}"
    if PUBLIC_KEYS in known:
        raise UsageError(
            f"{file} has {PUBLIC_KEYS} and no {PRIVATE_KEY}, so workers would trust no answer. "
            "Put the private key back, or delete the other line too, and a pair is generated."
        )
    return new_private_key()
