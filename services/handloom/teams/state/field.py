"""One field of the state: how a write to it is validated, stored and reduced."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from pydantic import BaseModel, JsonValue, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, to_json

from handloom.teams.state import schemas
from handloom.teams.state.codec import Codec, change_between
from handloom.teams.state.reducers import Reducer

_JSON = Codec(schemas.ANY)

Fields = Mapping[str, Any]


class Answer(NamedTuple):
    """An agent's structured output as a write, which its own model has already validated."""

    instance: object
    json: JsonValue


class StateField:
    """Its methods raise whatever the user's validators do. `others` is what those may read."""

    def __init__(self, name: str, owner: schemas.ClassSchema, reducer: Reducer | None) -> None:
        self._name, schema = name, owner.fields[name]
        self.reads_others = schemas.reads_other_fields(schema)
        self.codec = Codec(owner.standalone(schema))
        self._classes = [part.get("cls") for part in schemas.parts(owner.standalone(schema))]
        self._full = owner.field_validator(name, schema)
        self._outer = owner.field_validator(name, schemas.without_items(schema))
        inner = schemas.for_rechecking(owner.standalone(schemas.only_items(schema)))
        self._inner = schemas.validator(inner, owner.config) if schemas.has_rules(inner) else None
        self._write_types: list[tuple[SchemaValidator, Codec]] = []
        for hint in reducer.write_types() if reducer else ():
            with suppress(PydanticUserError):
                form = TypeAdapter(hint).core_schema
                self._write_types.append((schemas.validator(form, owner.config), Codec(form)))

    def read(self, stored: JsonValue) -> Any:
        try:
            return self.codec.read(stored)
        except ValidationError:
            # Format 1 stored writes as they were given, before any validator.
            return self.validated(deepcopy(stored), {})

    def chosen_form(self, write: object) -> object:
        """An answer as an instance if the field declares its class, and otherwise as JSON."""
        if not isinstance(write, Answer):
            return write
        return write.instance if type(write.instance) in self._classes else write.json

    def validated(self, value: object, others: Fields) -> Any:
        try:
            valid = self._full.validate_python({**others, self._name: value})[self._name]
        except ValidationError:
            # An agent's answer is JSON, in which even a strict date is text.
            if not _is_json(value) or self.reads_others:
                raise
            valid = self._full.validate_json(to_json({self._name: value}))[self._name]
        if not _is_json(value):
            self._recheck(valid)
        return valid

    def check(self, value: object, others: Fields) -> None:
        """Checks a stored value against the other fields, which may have changed since."""
        with suppress(TypeError, AttributeError):
            self._outer.validate_python({**others, self._name: deepcopy(value)})

    def reduced(self, value: object, others: Fields) -> Any:
        """Validates a reducer's result. Its items were validated when they were written."""
        try:
            self.codec.write(value)
        except ValueError:
            return self.validated(value, others)
        valid = self._outer.validate_python({**others, self._name: value})[self._name]
        self._recheck(valid)
        return valid

    def store_write(self, value: object) -> JsonValue:
        """A write for the reducer, which may be a part of the field, such as one item."""
        errors: list[ValueError] = []
        for validator, codec in self._write_types:
            try:
                valid = validator.validate_python(value)
                # A reducer that patches a model needs to know which fields were given.
                is_patch = isinstance(value, dict) and isinstance(valid, BaseModel)
                stored = codec.write(valid)
                with suppress(ValueError):
                    stored = codec.write(valid, exclude_unset=True) if is_patch else stored
                if not change_between(valid, self.read_write(stored)):
                    return stored
            except ValueError as error:
                errors.append(error)
        with suppress(ValueError):
            if not change_between(value, self.read_write(stored := _JSON.write(value))):
                return stored
        unknown = f"its reducer would not get this {type(value).__name__} as it was written."
        raise errors[0] if errors else ValueError(unknown)

    def read_write(self, stored: JsonValue) -> Any:
        for _, codec in self._write_types:
            with suppress(ValidationError):
                return codec.read(stored)
        return deepcopy(stored)

    def _recheck(self, value: object) -> None:
        """Finds a value inside that was changed after its validators had run."""
        if not self._inner:
            return
        try:
            # A `__post_init__` may not expect its own output.
            with suppress(TypeError, AttributeError):
                self._inner.validate_python(deepcopy(value))
        except ValidationError as error:
            # An `InitVar` is missing from every finished instance.
            if any(each["type"] != "missing" for each in error.errors()):
                raise


def _is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_json, value))
    return isinstance(value, str | int | float | None)
