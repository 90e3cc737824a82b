"""Turns the text of arguments and options into requests and values."""

import base64
import io
import json
import mimetypes
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handloom.cli.secret_values import secrets_of
from handloom.errors import UsageError, problems

if TYPE_CHECKING:
    from handloom_contracts.messages import Media
    from handloom_contracts.requests import StartRequest
    from handloom_contracts.topology import Budget

_ATTACHABLE = ("application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_ATTACHMENT = 32 << 20


def request_of(team: str, task: str, **given: Any) -> "StartRequest":
    """The request names its run, so that a command can cancel it."""
    import secrets

    from pydantic import ValidationError

    from handloom.client.threads import checked_id
    from handloom_contracts.requests import StartRequest

    task, media = text_of(task), [_attachment(Path(path)) for path in given["attach"]]
    if not task.strip() and not media:
        raise UsageError("The task is empty. Say what the team should do.")
    run_id, thread = given["request_id"], given["thread"]
    if run_id is None:
        run_id = secrets.token_hex(6)
        thread = run_id if thread is None else thread
    fields = {
        "team": team,
        "task": json_of(task, "The task") if given["data"] else task,
        "media": media,
        "request_id": checked_id(run_id, "request id"),
        "thread_id": None if thread is None else checked_id(thread),
        "config": _pairs("--config", given["config"]),
        "user": given["user"],
        "labels": labels_of(given["label"]),
        "budget": budget_of(given["budget"]),
        "limits": limits_of(given["limit"]),
        "max_steps": given["max_steps"],
        "if_busy": given["if_busy"],
        "secrets": secrets_of(given["secret"]),
        "secret_readers": given["secret_reader"],
    }
    try:
        return StartRequest.model_validate({k: v for k, v in fields.items() if v is not None})
    except ValidationError as error:
        raise UsageError(f"Correct the request: {problems(error)}") from None


def labels_of(pairs: Sequence[str]) -> dict[str, str]:
    return _text_pairs("--label", pairs)


def limits_of(pairs: Sequence[str]) -> dict[str, Any]:
    return _pairs("--limit", pairs)


def budget_of(pairs: Sequence[str]) -> "Budget | None":
    from pydantic import ValidationError

    from handloom_contracts.topology import Budget

    try:
        return Budget.model_validate(_pairs("--budget", pairs)) if pairs else None
    except ValidationError as error:
        names = ", ".join(Budget.model_fields)
        raise UsageError(f"Correct --budget: {problems(error)}. It takes {names}.") from None


def text_of(argument: str) -> str:
    """The argument itself, or standard input for `-`."""
    try:
        if argument != "-":
            return argument.encode().decode()
        return decoded(sys.stdin.buffer.read()).strip()
    except UnicodeError:
        raise UsageError("That text is not UTF-8. Convert it, or --attach an image.") from None


def decoded(content: bytes, errors: str = "strict") -> str:
    """Text in UTF-8, or in UTF-16 as Windows saves it, with any kind of line end."""
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors).read()


def json_of(text: str, what: str) -> Any:
    try:
        return json.loads(text, parse_constant=int)  # `int` refuses NaN and Infinity.
    except (ValueError, RecursionError) as error:
        raise UsageError(f'{what} is not JSON ({error}). Write it like {{"n": 1}}.') from None


def arguments_of(text: str) -> dict[str, Any]:
    if not isinstance(arguments := json_of(text, "That"), dict):
        raise UsageError("Edited arguments must be a JSON object that holds them all.")
    return arguments


def _pairs(option: str, pairs: Sequence[str]) -> dict[str, Any]:
    """A value is JSON if it reads as JSON, and else it is text."""
    values: dict[str, Any] = _text_pairs(option, pairs)
    for name, value in values.items():
        with suppress(UsageError):
            values[name] = json_of(value, name)
    return values


def _text_pairs(option: str, pairs: Sequence[str]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise UsageError(f"{option} takes NAME=VALUE, not {pair!r}.")
        values[name] = value
    return values


def _attachment(path: Path) -> "Media":
    from handloom_contracts.messages import Media

    mimetypes.add_type("image/webp", ".webp")  # Built in only from Python 3.13.
    media_type = mimetypes.guess_type(path)[0]
    if media_type not in _ATTACHABLE:
        raise UsageError(f"Cannot attach {path}. Give a PDF, PNG, JPEG, GIF or WebP file.")
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_ATTACHMENT + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not 0 < len(content) <= _LARGEST_ATTACHMENT:
        raise UsageError(f"Cannot attach {path}. Give a file of 1 byte to 32 MiB.")
    return Media(media_type=media_type, base64=base64.b64encode(content).decode(), name=path.name)
