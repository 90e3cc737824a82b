"""Every error has one shape, which OpenAI's clients also understand."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from handloom.errors import ConflictError, ForbiddenError, HandloomError, NotFoundError, UsageError
from handloom.redaction import redact
from handloom_contracts.values import Value


class RunFailedError(HandloomError):
    """A chat's run gave no answer. Its status is one that clients do not retry by themselves."""


class UnauthorizedError(UsageError):
    """The request has no valid token."""


class DeniedError(ForbiddenError):
    """The caller's token does not allow this."""


class TooManyRequestsError(HandloomError):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


_STATUSES = {
    UnauthorizedError: 401,
    DeniedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    UsageError: 400,
    RunFailedError: 424,
    TooManyRequestsError: 429,
}


class Cause(Value):
    type: str
    """The name of the HTTP status, such as `not_found`."""
    message: str


class Problem(Value):
    error: Cause


def status_of(error: HandloomError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)


def problem(status: int, message: str) -> str:
    message = redact(message).encode(errors="replace").decode()
    cause = Cause(type=HTTPStatus(status).name.lower(), message=message)
    return Problem(error=cause).model_dump_json()


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem(status, message), status, headers, "application/json")


def refusal_of(error: HandloomError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, UnauthorizedError) else {}
    if isinstance(error, TooManyRequestsError):
        headers["Retry-After"] = str(error.seconds)
    return refusal(status_of(error), str(error), headers)


async def _refused(_: Request, error: HandloomError) -> Response:
    return refusal_of(error)


async def _unrouted(_: Request, error: HTTPException) -> Response:
    return refusal(error.status_code, f"{error.detail}. See /openapi.json.", error.headers)


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        return refusal(415, "Send JSON, with the header `Content-Type: application/json`.")
    found = (f"{'.'.join(map(str, e['loc'])):.200}: {e['msg']:.200}" for e in error.errors()[:8])
    return refusal(400, f"Correct the request: {'; '.join(found)}")


HANDLERS: dict[Any, Any] = {
    HandloomError: _refused,
    HTTPException: _unrouted,
    RequestValidationError: _malformed,
}
