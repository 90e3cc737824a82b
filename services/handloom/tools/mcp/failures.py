"""Tells a call that was refused from one that may have taken effect.

Only a refusal that is known to come before the tool runs is a failure. All else is in doubt.
"""

import json
import re

import httpx2
from mcp import MCPError, types
from mcp.shared.exceptions import SessionNotFoundError

from handloom.errors import UsageError
from handloom.user_code.calling import describe

_REFUSALS = {
    types.INVALID_REQUEST,
    types.METHOD_NOT_FOUND,
    types.INVALID_PARAMS,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.URL_ELICITATION_REQUIRED,
}
# How servers word it when a tool has run, and its result then missed the output schema.
_BAD_OUTPUT = re.compile(r"output validation error|invalid structured content", re.IGNORECASE)
# Python's SDK says only this, whether the tool crashed or its result missed the schema.
_CRASH_OR_BAD_OUTPUT = re.compile(r"Error executing tool [^:]+")


class _StatusError(httpx2.RequestError):
    """An HTTP answer that is not the server's reply. The request may have been carried out."""


class _RefusedError(_StatusError):
    """The request was turned away."""


class _DeniedError(_RefusedError):
    """The credentials were refused."""


async def raise_for_status(response: httpx2.Response) -> None:
    """Keeps the HTTP status, which the SDK would replace by a general JSON-RPC code."""
    status, request = response.status_code, response.request
    kind = response.headers.get("content-type", "").lower()
    if status == 200 and kind.startswith(("application/json", "text/event-stream")):
        return
    problem, is_post = f"HTTP {status}", request.method == "POST"
    if status in (401, 403):
        # A GET resumes the stream of a call that the server has accepted already.
        raise _DeniedError(problem) if is_post else _StatusError(problem)
    if status in (502, 503, 504):
        raise _StatusError(problem)
    if not is_post or json.loads(await request.aread()).get("method") != "tools/call":
        return
    # The SDK follows a redirect, notices a lost session, and reads a JSON-RPC error's text.
    if status in (307, 308, 404) or (status == 400 and kind.startswith("application/json")):
        return
    is_timeout = status in (408, 499)
    raise (
        _RefusedError(problem) if 400 <= status < 500 and not is_timeout else _StatusError(problem)
    )


def is_refusal(error: Exception) -> bool:
    if isinstance(_root_cause(error), _RefusedError | SessionNotFoundError):
        return True
    if not isinstance(error, MCPError) or _BAD_OUTPUT.search(str(error)):
        return False
    # Older servers report a crash as 0, and some pass on an HTTP status. Any other code that
    # JSON-RPC does not reserve is the tool's own, which it gave on purpose.
    is_own = not (-32768 <= error.code <= -32000 or error.code == 0 or 500 <= error.code < 600)
    return is_own or error.code in _REFUSALS


def hides_an_effect(result: types.CallToolResult, has_output_schema: bool) -> bool:
    """Whether an error result may stand for a result that the server itself threw away."""
    text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
    is_bad_output = _BAD_OUTPUT.search(text) or _CRASH_OR_BAD_OUTPUT.fullmatch(text)
    return result.is_error and has_output_schema and bool(is_bad_output)


def is_denial(error: BaseException) -> bool:
    return isinstance(_root_cause(error), _DeniedError | UsageError)


def explain(error: BaseException) -> str:
    root = _root_cause(error)
    return str(root) if isinstance(root, MCPError | _StatusError) else describe(root)


def _root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error.__cause__, _StatusError) else error
