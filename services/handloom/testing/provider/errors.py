"""The errors that the provider answers with, before an API gives them its shape."""

from dataclasses import dataclass, field
from typing import NoReturn

from handloom.testing.provider.request import Api


@dataclass(eq=False)
class ApiError(Exception):
    status: int
    message: str
    code: str | None = None
    param: str | None = None
    retry_after: float | None = None
    quota: bool = False
    rule: str = ""


@dataclass(frozen=True, slots=True)
class Rejection:
    """A request that the real API would have refused as malformed."""

    api: Api
    rule: str
    message: str
    body: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"{self.api} request broke the rule {self.rule!r}: {self.message}"


def reject(
    rule: str, message: str, *, status: int = 400, code: str | None = None, param: str | None = None
) -> NoReturn:
    raise ApiError(status, message, code, param, rule=rule)
