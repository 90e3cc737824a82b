"""Turns a value of one type into JSON and back."""

from collections import deque
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import from_json, to_json

from handloom.redaction import redact_known
from handloom.teams.state import schemas


class Codec:
    def __init__(self, schema: schemas.Schema) -> None:
        stored = schemas.for_storage(schema)
        self._reader, self._writer = schemas.validator(stored), schemas.serializer(stored)

    def read(self, stored: JsonValue) -> Any:
        return self._reader.validate_json(to_json(stored))

    def write(self, value: object, *, exclude_unset: bool = False) -> JsonValue:
        """Raises `ValueError` unless the result reads back equal."""
        try:
            text = self._writer.to_json(
                value, by_alias=True, round_trip=True, warnings=False, exclude_unset=exclude_unset
            )
            stored: JsonValue = from_json(text, allow_inf_nan=False)
            problem = change_between(value, self.read(stored))
        except (ValueError, TypeError, RecursionError):
            problem = f"this {type(value).__name__} cannot be stored as JSON and read back"
        if problem:
            raise ValueError(f"{problem}. Declare its exact type, or write plain JSON.")
        if redact_known(decoded := text.decode()) != decoded:
            raise ValueError("it holds a secret, which is never stored. Store the secret's name.")
        return stored


def change_between(written: Any, read: Any) -> str | None:
    """How a value differs from what was written. Stricter than `==`, but NaN equals NaN."""
    if type(written) in (str, int, float) and type(read) is type(written) and written == read:
        return None
    if isinstance(written, BaseModel) or is_dataclass(written):
        if _class_of(written) is _class_of(read):
            return change_between(_contents(written), _contents(read))
    elif isinstance(written, Mapping) and isinstance(read, Mapping):
        if written.keys() == read.keys():
            return next(
                filter(None, (change_between(v, read[k]) for k, v in written.items())), None
            )
        return f"the keys {list(written)!r:.60} would be read back as {list(read)!r:.60}"
    elif isinstance(written, list | tuple | deque):
        if type(written) is type(read) and len(written) == len(read):
            return next(filter(None, map(change_between, written, read)), None)
    elif isinstance(written, bool) == isinstance(read, bool) and (
        written == read or (written != written and read != read)
    ):
        return None
    before, after = type(written).__name__, type(read).__name__
    return f"this {before} would be read back {'changed' if before == after else f'as {after}'}"


def _class_of(value: object) -> type:
    generic = getattr(value, "__pydantic_generic_metadata__", {})
    return generic.get("origin") or type(value)


def _contents(instance: Any) -> dict[str, Any]:
    if isinstance(instance, BaseModel):
        declared = {name: getattr(instance, name, None) for name in type(instance).model_fields}
        return declared | (instance.model_extra or {}) | (instance.__pydantic_private__ or {})
    return {field.name: getattr(instance, field.name, None) for field in fields(instance)}
