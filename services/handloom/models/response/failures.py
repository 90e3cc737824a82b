"""Reads a provider's error, whichever API sent it, and words it with a remedy."""

import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from handloom.models.endpoint import address, key_variables, public
from handloom.models.errors import ErrorKind, one_line
from handloom.models.settings import ModelSettings
from handloom.models.text import to_text

_LONGEST_DETAIL = 400
_LATER = "Try again later, or name a fallback model."
_WORDING: dict[ErrorKind, tuple[str, str]] = {
    "rate_limited": ("is rate limited", "Run fewer calls at once, or raise the account's limit."),
    "overloaded": ("is overloaded", _LATER),
    "server_error": ("had a server error", _LATER),
    "incomplete_stream": ("stopped before the end of its reply", _LATER),
    "malformed": ("sent a reply that cannot be used", _LATER),
    "timeout": ("timed out", "Try again, or raise the model's timeout ({timeout:g} s)."),
    "connection": ("cannot be reached", "Check the network and the server at {address}."),
    "quota": ("is out of quota", "Check the account's plan and billing."),
    "auth": ("denied access", "{key}"),
    "not_found": ("was not found", "Check the model's name, and that {address} serves it."),
    "bad_request": ("rejected the request", "Check the model's settings, tools and input."),
    "overflow": ("has no room for the prompt", "Shorten it, or use a model with a larger window."),
    "truncated": ("was cut off at its output limit", "Raise max_output_tokens ({limit})."),
    "refused": ("refused to answer", "Reword the task, or name a fallback model."),
    "blocked": ("was stopped by a safety filter", "Reword the task, or name a fallback model."),
}

_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_spend_limit_|usage_limit_exceeded"
    r"|billing_error|credit balance is too low|\"quotaId\": \"[^\"]*PerDay"
)
_OVERFLOW = re.compile(
    r"context[_ ]length[_ ]exceeded|(prompt|input)( is)? too long|request_too_large"
    r"|maximum (context|prompt|model) length|max_model_len"
    r"|reduce the length of the (messages|input)"
    r"|(exceed(s|ed)?|(greater|longer|larger) than) (the )?(model's )?(max(imum)? |available )?"
    r"(context|number of tokens|(model )?token limit|allowed input length)"
    r"|context (length is only|length of only|window exceeds|size has been exceeded|overflow)"
    r"|tokens \+ `max_new_tokens` must be|range of input length should be",
    re.IGNORECASE,
)
_SIGNED_OUT = re.compile(
    r"API_KEY_INVALID|ExpiredToken|invalid_grant|token.{0,30} (is|has) expired|[Rr]eauthenticat"
    r"|resolve (AWS )?credentials"
)
# What google-auth, botocore and azure-identity raise when they cannot sign a request.
_SIGN_IN_ERROR = re.compile(
    r"Credential|SSO|Reauth|RefreshError|TokenRetrieval|LoginRefresh|ClientAuthentication"
)
_MEDIA = re.compile(
    r"image|\bpdf|\bgif\b|vision|multi-?modal|mime.?type|media.?type|file_data|\.document\."
    r"|invalid message format|(unsupported|unknown|invalid) (content|part|file|variant)",
    re.IGNORECASE,
)
_BY_CODE: dict[str, ErrorKind] = {
    "model_not_found": "not_found",
    "not_found_error": "not_found",
    "invalid_api_key": "auth",
    "authentication_error": "auth",
    "permission_error": "auth",
    "content_filter": "blocked",
    "content_policy_violation": "blocked",
    "invalid_prompt": "blocked",
    "data_residency_mismatch": "bad_request",
    "tool_use_failed": "malformed",
    "output_parse_failed": "malformed",
    "json_validate_failed": "malformed",
    "vector_store_timeout": "timeout",
    "rate_limit_error": "rate_limited",
    "rate_limit_exceeded": "rate_limited",
    "throttlingException": "rate_limited",
    "overloaded_error": "overloaded",
    "server_is_overloaded": "overloaded",
    "timeout_error": "timeout",
}
_BY_STATUS: dict[int, ErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    409: "server_error",
    413: "overflow",
    429: "rate_limited",
    503: "overloaded",
    504: "timeout",
    529: "overloaded",
}


class AttemptError(Exception):
    """Raised inside an attempt. `complete` turns it into a `ModelError`."""

    def __init__(
        self,
        kind: ErrorKind,
        detail: str = "",
        retry_after: float | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(kind)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after
        self.fields = fields or {}
        """The provider's error object."""

    @property
    def blames_media(self) -> bool:
        refused = self.kind in ("bad_request", "not_found", "blocked", "server_error")
        return refused and bool(_MEDIA.search(f"{self.fields.get('code')} {self.detail}"))

    def wording(self, model: ModelSettings) -> str:
        cause, remedy = _WORDING[self.kind]
        # Redacted before it is cut, or half of a key could be left.
        detail = one_line(self.detail)[:_LONGEST_DETAIL].rstrip(".")
        remedy = remedy.format(
            timeout=model.timeout,
            limit=model.output_limit,
            address=public(address(model)) or "the client's address",
            key=_key_remedy(model),
        )
        return f"The model {model.name} {cause}{f' ({detail})' if detail else ''}. {remedy}"


def reported(
    body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
) -> AttemptError:
    """An error that the provider sent. One inside a stream has no `status`."""
    if isinstance(body, list) and body:
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        error = {"message": str(error or "")}
    if status is None and isinstance(code := error.get("code"), int) and 400 <= code < 600:
        status = code
    # What a model wrote says nothing about why the call failed.
    text = to_text({key: value for key, value in error.items() if key != "failed_generation"})
    message = str(error.get("message") or error.get("detail") or "")
    # OpenRouter's own message says only that the provider behind it failed.
    if isinstance(metadata := error.get("metadata"), dict) and (raw := metadata.get("raw")):
        message += f": {raw if isinstance(raw, str) else to_text(raw)}"
    detail = f"HTTP {status}: {message}".rstrip(": ") if status else message
    wait = _retry_after(headers or {}, text)
    return AttemptError(_kind(error, text, status), detail, wait, error)


def from_exception(error: Exception, *, mid_stream: bool = False) -> AttemptError:
    """Reads an exception from any of the SDKs, or from the HTTP library beneath them."""
    if isinstance(error, AttemptError):
        return error
    response: Any = getattr(error, "response", None)
    headers = getattr(response, "headers", None)
    for status_name, body_name in ("status_code", "body"), ("code", "details"):
        if hasattr(error, status_name) and hasattr(error, body_name):
            status = getattr(error, status_name)
            # An error inside a stream comes with the stream's own 200.
            status = status if isinstance(status, int) and status != 200 else None
            return reported(getattr(error, body_name), status, headers)
    if type(error).__name__ == "HTTPStatusError":
        body = None
        # The body of a streamed response may not have been read.
        with suppress(ValueError, RuntimeError):
            body = response.text
            body = response.json()
        return reported(body, response.status_code, headers)
    cause = error.__cause__ or error
    name = type(cause).__name__
    if isinstance(error, TimeoutError) or ("Timeout" in name and "Connect" not in name):
        return AttemptError("timeout")
    detail = f"{name}: {cause}".rstrip(": ")
    signed_out = _SIGN_IN_ERROR.search(f"{type(error).__name__} {name}") or _SIGNED_OUT.search(
        detail
    )
    if signed_out and not getattr(cause, "retryable", False):
        return AttemptError("auth", detail)
    if mid_stream:
        return AttemptError("incomplete_stream", detail)
    unreadable = isinstance(error, ValueError | LookupError | TypeError | AttributeError)
    return AttemptError("malformed" if unreadable else "connection", detail)


def _kind(error: dict[str, Any], text: str, status: int | None) -> ErrorKind:
    if _QUOTA.search(text):
        return "quota"
    if status != 429 and _OVERFLOW.search(text):
        return "overflow"
    if _SIGNED_OUT.search(text):
        return "auth"
    for label in error.get("code"), error.get("type"):
        if kind := _BY_CODE.get(str(label)):
            return kind
    code = str(error.get("code"))
    if "policy" in code:
        return "blocked"
    if status is None:
        return "bad_request" if '"invalid_' in text or "image" in code else "server_error"
    return _BY_STATUS.get(status, "server_error" if status >= 500 else "bad_request")


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    in_body = re.search(r'"retryDelay": "([\d.]+)s"', body)
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(in_body[1] if in_body else ""),
    )
    for read in readings:
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0.0)
    return None


def _key_remedy(model: ModelSettings) -> str:
    if names := key_variables(model):
        return f"Check the key in {names[0]} and what it may use."
    if model.client is not None:
        return "Check the client's credentials, and sign in again if they have expired."
    return "No key was sent: name the variable that holds it with api_key_env."
