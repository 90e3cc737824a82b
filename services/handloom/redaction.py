"""Keeps this process's secrets out of the log, traces and errors."""

import os
import re

_SECRET_NAME = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Shorter values are placeholders such as "ollama", and hiding them would damage ordinary text.
_SHORTEST = 12

_secrets: tuple[str, ...] = ()


def protect(secret: str) -> None:
    """Hide `secret` from now on."""
    global _secrets
    if len(secret) >= _SHORTEST and secret not in _secrets:
        _secrets = tuple(sorted((*_secrets, secret), key=len, reverse=True))


def protect_environment() -> None:
    """Hide the value of every variable that is named like a secret."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            protect(value)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[redacted]")
    return text
