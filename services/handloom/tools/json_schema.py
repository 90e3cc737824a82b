"""Checks arguments against a JSON Schema, whose patterns are ECMA-262 and not Python's."""

from itertools import islice
from typing import Any

import jsonschema_rs


def schema_problems(schema: dict[str, Any], value: Any) -> str:
    """What does not fit, on one line. Empty if all does."""
    # A schema may come from anyone, so the addresses in it are never fetched.
    validator = jsonschema_rs.validator_for(schema, offline=True)
    found = islice(validator.iter_errors(value), 8)
    return "; ".join(
        f"{'.'.join(map(str, error.instance_path))}: {error.message[:300]}".lstrip(": ")
        for error in found
    )
