"""Variants of a type's pydantic-core schema, each of which does one part of validation.

This is the only file that knows the layout of those schemas.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

from pydantic_core import SchemaSerializer, SchemaValidator, core_schema

Schema = Any
ANY = core_schema.any_schema()

_WRAPPERS = ("function-before", "function-after", "function-wrap")
_FIELDS = ("model-field", "dataclass-field", "typed-dict-field")
_CLASSES = ("model", "dataclass")
_ITEMS = ("items_schema", "keys_schema", "values_schema")
_CHILDREN = {
    *_ITEMS,
    *("schema", "fields", "choices", "steps", "definitions", "extras_schema", "arguments_schema"),
    *("lax_schema", "strict_schema", "json_schema", "python_schema"),
}
_CHECKS = {
    *("strict", "gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places", "now_op"),
    *("min_length", "max_length", "pattern", "strip_whitespace", "to_lower", "to_upper"),
    *("serialization_exclude", "serialization_exclude_if", "computed_fields", "custom_init"),
}
_OWN = ("ref", "config", "strict", "custom_init")
_STORAGE: Any = {"ser_json_inf_nan": "strings"}


def validator(schema: Schema, config: Any = None) -> SchemaValidator:
    # By default pydantic-core ignores the schema of a model, and uses the class's own validator.
    return SchemaValidator(schema, config, _use_prebuilt=False)


def serializer(schema: Schema) -> SchemaSerializer:
    return SchemaSerializer(schema, _STORAGE, _use_prebuilt=False)


def rewritten(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each part, innermost first."""

    def child(part: Any) -> Any:
        if isinstance(part, list | tuple):
            return type(part)(map(child, part))
        if not isinstance(part, dict):
            return part
        if isinstance(part.get("type"), str):
            return rewritten(part, change)
        return {key: child(item) for key, item in part.items()}

    if "type" not in schema:
        return schema
    changed = change({key: child(v) if key in _CHILDREN else v for key, v in schema.items()})
    return {**changed, "ref": schema["ref"]} if "ref" in schema else changed


def parts(schema: Schema) -> list[Schema]:
    found: list[Schema] = []

    def note(part: Schema) -> Schema:
        found.append(part)
        return part

    rewritten(schema, note)
    return found


def holds_secret(schema: Schema) -> bool:
    writers = (part.get("serialization", {}).get("function") for part in parts(schema))
    return any(_is_pydantics(each) and "secret" in repr(each) for each in writers)


def for_storage(schema: Schema) -> Schema:
    """Only the types: without the user's validators, serializers, limits and exclusions."""
    return rewritten(schema, _stored)


def _stored(part: Schema) -> Schema:
    kind = part["type"]
    if kind == "function-plain" or _innermost(part)["type"] == "is-instance":
        # Pydantic does not know this type, so only the user's functions can store it.
        if kind not in _FIELDS:
            return part
    elif kind in _WRAPPERS and not _converts(function := part["function"]["function"]):
        inner = {key: value for key, value in part["schema"].items() if key != "ref"}
        if kind == "function-after" and _has_private(_innermost(inner).get("cls")):
            return core_schema.no_info_after_validator_function(partial(_rerun, function), inner)
        return inner
    part = {key: value for key, value in part.items() if key not in _CHECKS}
    writer = part.get("serialization", {})
    if "function" in writer and kind not in _WRAPPERS and not _is_pydantics(writer["function"]):
        del part["serialization"]
    if "config" in part:
        extra = part["config"].get("extra_fields_behavior", "ignore")
        part["config"] = _STORAGE | {"extra_fields_behavior": extra}
    if kind == "float":
        part["allow_inf_nan"] = True
    if kind == "bytes":
        writes = core_schema.plain_serializer_function_ser_schema(_bytes_to_json)
        return core_schema.no_info_before_validator_function(_to_bytes, part, serialization=writes)
    if kind == "dataclass-args":
        kept = [each for each in part["fields"] if not each.get("init_only")]
        part["fields"] = [_by_any_name(each["name"], each) | {"init": True} for each in kept]
        part["collect_init_only"] = False
    elif kind in ("model-fields", "typed-dict"):
        part["fields"] = {name: _by_any_name(name, each) for name, each in part["fields"].items()}
    if kind in _CLASSES and part.pop("post_init", None):
        return core_schema.no_info_after_validator_function(partial(_rerun, _post_init), part)
    return part


def _by_any_name(name: str, field: Schema) -> Schema:
    """Reads the key that is written, and those that format 1 may have stored."""
    alias = field.get("validation_alias", name)
    paths = [[alias]] if isinstance(alias, str) else alias if type(alias[0]) is list else [alias]
    return field | {"validation_alias": [[field.get("serialization_alias", name)], [name], *paths]}


def _bytes_to_json(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"hex": value.hex()}


def _to_bytes(value: Any) -> Any:
    is_hex = isinstance(value, dict) and isinstance(value.get("hex"), str)
    return bytes.fromhex(value["hex"]) if is_hex else value


def _post_init(instance: Any) -> None:
    if not is_dataclass(instance):
        instance.model_post_init(None)
        return
    names = {field.name for field in fields(instance)}
    parameters = inspect.signature(type(instance)).parameters.values()
    instance.__post_init__(*(each.default for each in parameters if each.name not in names))  # type: ignore[union-attr]


def _rerun(hook: Callable[[Any], object], instance: Any) -> Any:
    """Runs a hook for the private attributes that it sets, and undoes what it does to fields."""
    names = [f.name for f in fields(instance)] if is_dataclass(instance) else list(vars(instance))
    stored = {name: deepcopy(getattr(instance, name)) for name in names if hasattr(instance, name)}
    # It accepted these values when they were written, and may not expect its own output.
    with suppress(Exception):
        hook(instance)
    for name, value in stored.items():
        object.__setattr__(instance, name, value)
    return instance


def _has_private(cls: object) -> bool:
    return bool(getattr(cls, "__private_attributes__", None))


def _converts(function: object) -> bool:
    """Whether a validator is what makes a type's value, as for a path or a subclass of `str`."""
    return isinstance(function, type) or _is_pydantics(function)


def _is_pydantics(function: object) -> bool:
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.startswith(("pydantic.", "pydantic_"))


def _layers(schema: Schema) -> Iterator[Schema]:
    """A schema, and each one inside it that describes the same value."""
    yield schema
    if schema["type"] in (*_WRAPPERS, "default", "nullable"):
        yield from _layers(schema["schema"])


def _innermost(schema: Schema) -> Schema:
    return [*_layers(schema)][-1]


def for_rechecking(schema: Schema) -> Schema:
    """Also looks inside instances, which pydantic trusts although they can be changed."""

    def change(part: Schema) -> Schema:
        if part["type"] in ("function-before", "function-after"):
            checks = partial(_only_check, part["function"]["function"])
            return part | {"function": part["function"] | {"function": checks}}
        if part["type"] in _CLASSES:
            return part | {"revalidate_instances": "always", "custom_init": False}
        return _by_name(part) if part["type"] in _FIELDS else part

    return rewritten(schema, change)


def has_rules(schema: Schema) -> bool:
    """Whether a value of the right type can still be invalid."""
    return any("function" in p or "cls" in p or _CHECKS & p.keys() for p in parts(schema))


def _only_check(function: Callable[..., object], value: Any, *info: Any) -> Any:
    # A validator that parses its input may not expect its own output.
    with suppress(TypeError, AttributeError):
        function(value, *info)
    return value


def _by_name(field: Schema) -> Schema:
    return {k: v for k, v in field.items() if k not in ("validation_alias", "init")}


def without_items(schema: Schema) -> Schema:
    """Validates a collection as a whole, and leaves its items as they are."""
    if schema is not _innermost(schema):
        return schema | {"schema": without_items(schema["schema"])}
    items = {key: schema[key] for key in _ITEMS if key in schema}
    return schema | {k: [ANY] * len(v) if type(v) is list else ANY for k, v in items.items()}


def only_items(schema: Schema) -> Schema:
    """Without the validators that stand around the value as a whole."""
    return next(each for each in _layers(schema) if each["type"] not in (*_WRAPPERS, "default"))


def reads_other_fields(schema: Schema) -> bool:
    functions = [each["function"] for each in _layers(schema) if "function" in each]
    return any(f["type"] == "with-info" and not _is_pydantics(f["function"]) for f in functions)


class ClassSchema:
    """The schema of a model, a dataclass or a TypedDict, split into the class and its fields."""

    def __init__(self, schema: Schema) -> None:
        self._definitions = schema.get("definitions", [])
        self._path: list[Schema] = []
        named = {each["ref"]: each for each in self._definitions}
        while not self._path or "schema" in self._path[-1]:
            if schema["type"] == "definition-ref":
                schema = named[schema["schema_ref"]]
            if schema["type"] != "definitions":
                self._path.append(schema)
            schema = schema.get("schema")
        if self._path[-1]["type"] not in ("model-fields", "dataclass-args", "typed-dict"):
            raise TypeError("it has no fields")
        found = self._path[-1]["fields"]
        self._fields = found if isinstance(found, dict) else {each["name"]: each for each in found}
        self.fields = {n: f["schema"] for n, f in self._fields.items() if not f.get("init_only")}
        self.config: Any = next((each["config"] for each in self._path if "config" in each), {})
        self.has_hooks = any(e["type"] in _WRAPPERS or e.get("post_init") for e in self._path)

    def standalone(self, schema: Schema) -> Schema:
        """A part of this schema, with the definitions that it may refer to."""
        if any(part["type"] == "definition-ref" for part in parts(schema)):
            return core_schema.definitions_schema(schema, self._definitions)
        return schema

    def field_validator(self, name: str, schema: Schema) -> SchemaValidator:
        """Takes a dict of fields and validates one, whose validators find the rest in `info`."""
        members = {n: core_schema.typed_dict_field(ANY, required=False) for n in self.fields}
        members[name] = core_schema.typed_dict_field(schema, required=False)
        holder = core_schema.typed_dict_schema(members, config=self.config, extra_behavior="ignore")
        return validator(self.standalone(holder), self.config)

    def class_validator(self) -> SchemaValidator:
        """Takes valid fields by name, adds the defaults, and runs the hooks of the class."""
        members = {n: _by_name(f) | self._trusting(n, f["schema"]) for n, f in self._fields.items()}
        *outer, schema = ({k: v for k, v in e.items() if k not in _OWN} for e in self._path)
        schema["fields"] = members if isinstance(schema["fields"], dict) else [*members.values()]
        for each in reversed(outer):
            schema = each | {"schema": schema}
        return validator(self.standalone(schema))

    def _trusting(self, name: str, schema: Schema) -> Schema:
        optional = {"required": False} if self._path[-1]["type"] == "typed-dict" else {}
        if schema["type"] != "default" or name not in self.fields:
            return optional | {"schema": schema if name not in self.fields else ANY}
        field = self.field_validator(name, schema)
        default = core_schema.with_default_schema(
            ANY,
            default_factory=lambda data: field.validate_python(data)[name],
            default_factory_takes_data=True,
        )
        return optional | {"schema": default}
