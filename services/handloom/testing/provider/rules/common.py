"""The rules that several APIs share."""

import re
from collections.abc import Iterable, Iterator

from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Request

PLAIN_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def has_bearer_key(request: Request) -> bool:
    return bool(request.headers.get("authorization", "").removeprefix("Bearer").strip())


def check_role(role: object, allowed: tuple[str, ...]) -> None:
    if role not in allowed:
        reject("role", f"Invalid role {role!r}. Supported values are: {', '.join(allowed)}.")


def check_output_limit(request: Request, minimum: int = 1) -> None:
    limit = request.max_output_tokens
    if limit is not None and (not isinstance(limit, int) or limit < minimum):
        reject("output-limit", f"The output limit must be an integer >= {minimum}, not {limit!r}.")


def check_names(request: Request, declared: Iterable[str], pattern: re.Pattern[str]) -> None:
    """The names of declared tools, and of the calls in the history."""
    declared = list(declared)
    if len(set(declared)) < len(declared):
        reject("duplicate-tool", "tools: Tool names must be unique.")
    called = {call.name for message in request.messages for call in message.calls}
    for name in called.union(declared):
        if not pattern.fullmatch(name):
            reject("tool-name", f"Invalid name {name!r}: must match '^{pattern.pattern}$'.")


def check_choice(request: Request, names: Iterable[str]) -> None:
    """A tool choice was sent, and it names these tools."""
    if not request.body.get("tools"):
        reject("tool-choice", "A tool choice is only allowed when tools are specified.")
    for name in names:
        if name not in request.tool_schemas:
            reject("tool-choice", f"Tool choice {name!r} not found in the provided tools.")


def check_schema(subject: str, faults: Iterator[str]) -> None:
    for fault in faults:
        reject("schema", f"Invalid schema for {subject}: {fault}.", code="invalid_json_schema")
