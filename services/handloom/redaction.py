"""Keeps secrets out of the log, traces and errors.

A secret that this process knows is hidden everywhere. Errors and log lines also lose whatever has
the shape of a credential. Ordinary text does not, since an answer may well show an example URL.
A run's secrets are known only to that run's steps, so they cost other runs nothing.
"""

import json
import logging
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

T = TypeVar("T")

_SECRET_NAME = re.compile(
    r"(API_?KEY|(ACCESS|SECRET|PRIVATE)_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE
)
# Shorter values are placeholders such as "ollama", and hiding them would damage ordinary text.
_SHORTEST = 12
# A run's shorter secrets are hidden as whole words, down to the length of a PIN.
_SHORTEST_WORD = 4
# Ordinary text often ends in a secret's first few characters, which give nothing away.
_SAFE_PREFIX = 4
HIDDEN = "[redacted]"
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


class _OfRun(NamedTuple):
    forms: tuple[str, ...]
    words: re.Pattern[str] | None


_of_run: ContextVar[_OfRun | None] = ContextVar("run secrets", default=None)


def protect(secret: str) -> None:
    """Hide `secret` from now on, also as JSON, Python, a URL or base64 would write it."""
    global _secrets
    secret = secret.strip()
    if len(secret) >= _SHORTEST and secret not in _secrets:
        _secrets = _longest_first(_forms(secret).union(_secrets))


@contextmanager
def hiding(secrets: Iterable[str]) -> Iterator[None]:
    """Hides these within the block, and in the tasks and calls that it starts."""
    given = [secret.strip() for secret in secrets]
    forms = {form for each in given if len(each) >= _SHORTEST for form in _forms(each)}
    short = {f for each in given if _SHORTEST_WORD <= len(each) < _SHORTEST for f in _forms(each)}
    words = "|".join(map(re.escape, _longest_first(short)))
    pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])") if short else None
    _redact_log_records()
    mark = _of_run.set(_OfRun(_longest_first(forms), pattern))
    try:
        yield
    finally:
        _of_run.reset(mark)


@cache
def _redact_log_records() -> None:
    """A program that hosts nodes may have log handlers of its own, which redact nothing."""
    make = logging.getLogRecordFactory()

    def redacted(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if _of_run.get():
            try:
                text = logging.Formatter().format(record)
            except Exception:
                text = f"{record.msg} {record.args}"
            if (cleaned := redact_short(redact_known(text))) != text:
                record.msg = record.message = cleaned
                record.args = record.exc_info = record.exc_text = record.stack_info = None
        return record

    logging.setLogRecordFactory(redacted)


def _known() -> tuple[str, ...]:
    return run.forms + _secrets if (run := _of_run.get()) else _secrets


def _longest_first(forms: set[str]) -> tuple[str, ...]:
    return tuple(sorted(forms, key=len, reverse=True))


def _forms(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    in_urls = {quote_plus(raw), *(quote(raw, safe) for safe in _UNESCAPED)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    forms = {secret, _in_json(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    forms |= {*in_urls, quote(quote(raw, ""), ""), b64encode(raw).decode()}
    # Any of them may stand in an event, as a call's arguments do.
    return forms | set(map(_in_json, forms))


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
    text = redact_short(redact_known(text))
    for shape in _SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


def redact_known(text: str) -> str:
    """For what users, models and tools say: hides known secrets, and changes nothing else."""
    if (known := _known()) and "Basic " in text:
        text = _BASIC.sub(_without_known_login, text)
    for secret in known:
        text = text.replace(secret, HIDDEN)
    return text


def redact_short(value: T) -> T:
    """Hides the run's short secrets in text or plain data that user code gave.

    They may be everyday words, so this is never applied to an event's own fields.
    """
    if not (run := _of_run.get()) or not run.words:
        return value
    cleaned: Any = value
    match value:
        case str():
            cleaned = run.words.sub(HIDDEN, value)
        case list():
            cleaned = list(map(redact_short, value))
        case dict():
            cleaned = {key: redact_short(item) for key, item in value.items()}
        case int() if not isinstance(value, bool) and run.words.fullmatch(str(value)):
            cleaned = HIDDEN
    return cast("T", cleaned)


def _without_known_login(encoded: re.Match[str]) -> str:
    digits = encoded[0].rstrip("=")
    login = b64decode(digits + "A" * (-len(digits) % 4)).decode(errors="replace")
    return HIDDEN if any(secret in login for secret in _known()) else encoded[0]


def redact_unfinished(text: str) -> str:
    """For text that may have stopped in the middle of a secret. That end is left off."""
    text = redact_known(text)
    for secret in _known():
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
            return HIDDEN
    return value


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
