"""Checks arguments against a JSON Schema, whose patterns are ECMA-262 and not Python's."""

from contextlib import suppress
from itertools import islice
from typing import Any

import jsonschema_rs

from handloom.errors import UsageError

_DRAFTS = (
    jsonschema_rs.Draft202012Validator,
    jsonschema_rs.Draft7Validator,
    jsonschema_rs.Draft4Validator,
)
# A schema may come from anyone, so the addresses in it are never fetched.
_OPTIONS: dict[str, Any] = {"offline": True, "validate_formats": False}


def schema_problems(schema: dict[str, Any], value: Any) -> str:
    """What does not fit, on one line. Empty if all does."""
    return "; ".join(map(_problem, islice(_validator(schema).iter_errors(value), 8)))


def _validator(schema: dict[str, Any]) -> Any:
    try:
        return jsonschema_rs.validator_for(schema, **_OPTIONS)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        # Servers often write an older draft without saying so, or name one that does not exist.
        unlabelled = {key: each for key, each in schema.items() if key != "$schema"}
        for draft in _DRAFTS:
            with suppress(ValueError, jsonschema_rs.ReferencingError):
                return draft(unlabelled, **_OPTIONS)
        cause = str(error).splitlines()[0][:300]
        raise UsageError(f"The tool's JSON Schema is invalid ({cause}). Correct it.") from None


def _problem(error: jsonschema_rs.ValidationError) -> str:
    path, message = ".".join(["$", *map(str, error.instance_path)]), error.message[:300]
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Type):
        expected = " or ".join(map(repr, error.kind.types))
        message = f"{error.instance!r:.200} is not of type {expected}"
    return f"{path}: {message}" if error.instance_path else message
