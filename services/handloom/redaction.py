"""Keeps secrets out of the log, traces and errors.

A secret that this process knows is hidden everywhere. Errors and log lines also lose whatever has
the shape of a credential. Ordinary text does not, since an answer may well show an example URL.
"""

import json
import os
import re
from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import quote, quote_plus, unquote

_SECRET_NAME = re.compile(
    r"(API_?KEY|(ACCESS|SECRET|PRIVATE)_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE
)
# Shorter values are placeholders such as "ollama", and hiding them would damage ordinary text.
_SHORTEST = 12
# Ordinary text often ends in a secret's first few characters, which give nothing away.
_SAFE_PREFIX = 4
_HIDDEN = "[redacted]"
# HTTP clients differ in the punctuation that they leave unescaped in a URL.
_UNESCAPED = ("", "/", "!'()*", "!$&'()*+,;=", "!$&'()*+,;=:", "!$&'()*+,;=:/?@")

_BASIC = re.compile(r"(?<=Basic )[A-Za-z0-9+/]{16,}={0,2}")
_URL_PASSWORD = r"(://[^\s:/?#\"'<>]*:)(?!\d+[/?#,])((?:(?!://)[^\s\"<>]){1,4096})(?=@)"
_NAME = r"(?:password|passwd|pwd|secret|token|(?:api|access|account|private|secret)[-_]?key)"
_QUOTED = r"""(?:"[^"\n]{1,4096}"|'[^'\n]{1,4096}')"""
# In each of these, the first group is kept and the second is the credential.
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        _URL_PASSWORD,
        # A token in place of a URL's user.
        r"(://)([\w.~%+=-]{16,})(?=:?@)",
        # A parameter of a query.
        r"([?&](?:amp;)?(?:[\w.-]{0,40}[-_.])?(?:key|sig|signature|auth|jwt|pass|appid|credential)=)"
        r"([^\s&#\"'<>]+)",
        # A header, also as a dict or a list of pairs prints it.
        r"((?:authorization|cookie|-api-key|-token)(?:\\?[\"'][:,]|:) ?b?\\?[\"']?"
        r"(?:(?:basic|bearer|token) )?)([^\s\"'\\][^\n\"'\\]*)",
        r"(\bbearer )((?=[a-z._~+/-]{0,64}\d)[\w.~+/=-]{12,})",
        # A setting of a DSN, a query, a form or a repr.
        rf"({_NAME}=)({_QUOTED}|\{{[^}}\n]{{1,512}}\}}|[^\s&;\"'<>]+)",
        # An entry of a dict or of JSON.
        rf"({_NAME}[\"']: ?)({_QUOTED})",
        # A URL with a password, inside another URL.
        r"(%3A%2F%2F[\w.-]*%3A)([\w.~%-]{1,512}?)(?=%40)",
    )
]

_secrets: tuple[str, ...] = ()


def protect(secret: str) -> None:
    """Hide `secret` from now on, also as JSON, Python, a URL or base64 would write it."""
    global _secrets
    secret = secret.strip()
    if len(secret) < _SHORTEST or secret in _secrets:
        return
    raw = secret.encode(errors="replace")
    in_urls = {quote_plus(raw), *(quote(raw, safe) for safe in _UNESCAPED)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    forms = {secret, _in_json(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    forms |= {*in_urls, quote(quote(raw, ""), ""), b64encode(raw).decode()}
    # Any of them may stand in an event, as a call's arguments do.
    forms |= set(map(_in_json, forms))
    _secrets = tuple(sorted(forms.union(_secrets), key=len, reverse=True))


def protect_environment() -> None:
    """Hide the value of every variable that is named like a secret, and any URL's password."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            protect(value)
        elif url := re.search(r"://[^\s:/]*:([^\s/]+)@", value):
            protect(url[1])
            protect(unquote(url[1]))


def redact(text: str) -> str:
    """For errors and log lines: hides known secrets, and whatever looks like a credential."""
    text = redact_known(text)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{_HIDDEN}", text)
    return text


def redact_known(text: str) -> str:
    """For what users, models and tools say: hides known secrets, and changes nothing else."""
    if _secrets and "Basic " in text:
        text = _BASIC.sub(_without_known_login, text)
    for secret in _secrets:
        text = text.replace(secret, _HIDDEN)
    return text


def _without_known_login(encoded: re.Match[str]) -> str:
    digits = encoded[0].rstrip("=")
    login = b64decode(digits + "A" * (-len(digits) % 4)).decode(errors="replace")
    return _HIDDEN if any(secret in login for secret in _secrets) else encoded[0]


def redact_unfinished(text: str) -> str:
    """For text that may have stopped in the middle of a secret. That end is left off."""
    text = redact_known(text)
    for secret in _secrets:
        start = max(len(text) - len(secret), 0) - 1
        while (start := text.find(secret[:_SAFE_PREFIX], start + 1)) >= 0:
            if secret.startswith(text[start:]):
                text = text[:start]
    return text


def redact_json(text: str) -> str:
    """Value by value, so that it stays JSON."""
    if redact_known(text) == text:
        return text
    return json.dumps(_redacted(json.loads(text)), ensure_ascii=False)


def _redacted(value: Any) -> Any:
    match value:
        case str():
            return redact_known(value)
        case list():
            return list(map(_redacted, value))
        case dict():
            return {redact_known(key): _redacted(item) for key, item in value.items()}
        case int() if redact_known(str(value)) != str(value):
            return _HIDDEN
    return value


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
