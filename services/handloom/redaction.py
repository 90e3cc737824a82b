"""Keeps this process's secrets out of the log, traces and errors."""

import json
import os
import re
from typing import Any

_SECRET_NAME = re.compile(
    r"(API_?KEY|(ACCESS|SECRET|PRIVATE)_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE
)
# Shorter values are placeholders such as "ollama", and hiding them would damage ordinary text.
_SHORTEST = 12
# Ordinary text often ends in a secret's first few characters, which give nothing away.
_TELLING = 4
_HIDDEN = "[redacted]"

_secrets: tuple[str, ...] = ()


def protect(secret: str) -> None:
    """Hide `secret` from now on, also as JSON or Python would quote it."""
    global _secrets
    secret = secret.strip()
    if len(secret) >= _SHORTEST and secret not in _secrets:
        forms = {secret, _in_json(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
        # Any of them may stand in an event, as a call's arguments do.
        forms |= set(map(_in_json, forms))
        _secrets = tuple(sorted(forms.union(_secrets), key=len, reverse=True))


def protect_environment() -> None:
    """Hide the value of every variable that is named like a secret."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            protect(value)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, _HIDDEN)
    return text


def redact_unfinished(text: str) -> str:
    """For text that may have stopped in the middle of a secret. That end is left off."""
    text = redact(text)
    for secret in _secrets:
        start = max(len(text) - len(secret), 0) - 1
        while (start := text.find(secret[:_TELLING], start + 1)) >= 0:
            if secret.startswith(text[start:]):
                text = text[:start]
    return text


def redact_json(text: str) -> str:
    """Value by value, so that it stays JSON."""
    if not any(secret in text for secret in _secrets):
        return text
    return json.dumps(_redacted(json.loads(text)), ensure_ascii=False)


def _redacted(value: Any) -> Any:
    match value:
        case str():
            return redact(value)
        case list():
            return list(map(_redacted, value))
        case dict():
            return dict(zip(map(redact, value), map(_redacted, value.values()), strict=True))
        case int() if redact(str(value)) != str(value):
            return _HIDDEN
    return value


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
